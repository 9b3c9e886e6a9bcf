//! Errors, in the form from which a client makes the right exception.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use firesteel_types::SparkError;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// A status travels in headers, where its message is twice. Clients drop headers of more than 8 KiB.
const MAX_STATUS_MESSAGE_BYTES: usize = 1000;
const MAX_STATUS_PARAMETER_BYTES: usize = 600;

const ANALYSIS: &str = "org.apache.spark.sql.AnalysisException";
const PARSE: &str = "org.apache.spark.sql.catalyst.parser.ParseException";
const DATE_TIME: &str = "java.time.DateTimeException";
const RUNTIME: &str = "org.apache.spark.SparkRuntimeException";
const SPARK: &str = "org.apache.spark.SparkException";

/// The exception that Spark throws for the error classes that start in these ways. For the others it is [`ANALYSIS`].
///
/// Programs take that one to mean "the input is not there yet". So no refusal of ours may be one, and no error of no class.
const EXCEPTIONS: [(&str, &[&str]); 12] = [
    (
        PARSE,
        &["PARSE_", "INVALID_SQL_SYNTAX", "INVALID_TYPED_LITERAL", "INVALID_NUMERIC_LITERAL", "UNSUPPORTED_DATATYPE"],
    ),
    (
        "java.lang.ArithmeticException",
        &[
            "ARITHMETIC_OVERFLOW",
            "BINARY_ARITHMETIC_OVERFLOW",
            "CAST_OVERFLOW",
            "DATETIME_OVERFLOW",
            "DIVIDE_BY_ZERO",
            "INTERVAL_",
            "NUMERIC_VALUE_OUT_OF_RANGE",
            "REMAINDER_BY_ZERO",
        ],
    ),
    ("java.lang.NumberFormatException", &["CAST_INVALID_INPUT"]),
    (DATE_TIME, &["CANNOT_PARSE_TIMESTAMP", "DATETIME_FIELD_OUT_OF_BOUNDS", "INVALID_TIMEZONE"]),
    ("java.lang.ArrayIndexOutOfBoundsException", &["INVALID_ARRAY_INDEX"]),
    (
        "java.lang.IllegalArgumentException",
        &[
            "CANNOT_DECODE_URL",
            "DELTA_VACUUM_",
            "ILLEGAL_DAY_OF_WEEK",
            "INVALID_INTERVAL_FORMAT",
            "INVALID_URL",
            "INVALID_CONF_VALUE",
        ],
    ),
    ("org.apache.spark.api.python.PythonException", &["PYTHON_EXCEPTION"]),
    ("org.apache.spark.SparkUpgradeException", &["INCONSISTENT_BEHAVIOR_CROSS_VERSION"]),
    ("org.apache.spark.SparkNoSuchElementException", &["SQL_CONF_NOT_FOUND"]),
    (
        RUNTIME,
        &[
            "DUPLICATED_MAP_KEY",
            "EXCEED_LIMIT_LENGTH",
            "INVALID_INDEX_OF_ZERO",
            "INVALID_PARAMETER_VALUE",
            "INVALID_REGEXP_REPLACE",
            "MALFORMED_CHARACTER_CODING",
            "NOT_NULL_ASSERT_VIOLATION",
            "NULL_MAP_KEY",
            "SCALAR_SUBQUERY_TOO_MANY_ROWS",
            "USER_RAISED_EXCEPTION",
        ],
    ),
    (
        "java.lang.UnsupportedOperationException",
        &["DELTA_CANNOT_MODIFY_", "DELTA_MULTIPLE_SOURCE_ROW_", "FIRESTEEL_UNSUPPORTED"],
    ),
    (
        SPARK,
        &[
            "CANNOT_MERGE_SCHEMAS",
            "CONNECT_INVALID_PLAN",
            "DELTA_CONCURRENT_",
            "DELTA_METADATA_CHANGED",
            "DELTA_PROTOCOL_CHANGED",
            "DELTA_VIOLATE_",
            "FAILED_READ_FILE",
            "FIRESTEEL_",
            "INTERNAL_ERROR",
            "INVALID_CURSOR",
            "INVALID_HANDLE",
            "OPERATION_CANCELED",
        ],
    ),
];

/// Why a request failed.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Spark's class for the error, and its SQLSTATE.
    pub class: Option<(&'static str, &'static str)>,
    message: String,
    pub parameters: BTreeMap<String, String>,
}

impl Failure {
    pub fn of_class(class: &'static str, sql_state: &'static str, message: impl Display) -> Self {
        Self { class: Some((class, sql_state)), message: message.to_string(), parameters: BTreeMap::new() }
    }

    /// A request that no stock client would send.
    pub fn invalid(what: impl Display) -> Self {
        Self::of_class("CONNECT_INVALID_PLAN.CANNOT_PARSE", "56K00", format_args!("the request is not valid: {what}"))
    }

    pub fn unsupported(what: impl Display) -> Self {
        SparkError::unsupported(what).into()
    }

    /// An error about a session or an operation. Clients act on these classes.
    pub fn of_handle(class: &'static str, message: impl Display) -> Self {
        Self::of_class(class, "HY000", message)
    }

    pub fn cancelled() -> Self {
        Self::of_class("OPERATION_CANCELED", "HY008", "the operation was cancelled")
    }

    /// The whole message, which starts with the class as Spark's do.
    pub fn text(&self) -> String {
        match (self.class, self.parameters.get("path")) {
            // Many a program looks for these words, to tell a first run from a failure.
            (Some((class @ "PATH_NOT_FOUND", state)), Some(path)) => {
                format!("[{class}] Path does not exist: {path}. SQLSTATE: {state}")
            }
            (Some((class, state)), _) => format!("[{class}] {} SQLSTATE: {state}", self.message),
            (None, _) => self.message.clone(),
        }
    }

    /// The names of the Java classes of the exception, from the most specific.
    pub fn exception_classes(&self) -> Vec<String> {
        let Some((class, _)) = self.class else { return vec![SPARK.into()] };
        let listed = EXCEPTIONS.iter().find(|(_, starts)| starts.iter().any(|start| class.starts_with(start)));
        let target = self.parameters.get("targetType").filter(|_| class == "CAST_INVALID_INPUT");
        let names = match (listed, target) {
            (_, Some(target)) if target.contains("DATE") || target.contains("TIMESTAMP") => vec![DATE_TIME],
            (_, Some(target)) if target.contains("BOOLEAN") => vec![RUNTIME],
            (Some((PARSE, _)), _) => vec![PARSE, ANALYSIS],
            (Some((name, _)), _) => vec![*name],
            (None, _) => vec![ANALYSIS],
        };
        names.into_iter().map(str::to_owned).collect()
    }

    /// Whether a status is too small for all of it.
    pub fn is_long(&self) -> bool {
        self.text().len() > MAX_STATUS_MESSAGE_BYTES || self.parameters_json().is_none()
    }

    fn parameters_json(&self) -> Option<String> {
        serde_json::to_string(&self.parameters).ok().filter(|json| json.len() <= MAX_STATUS_PARAMETER_BYTES)
    }

    /// `details` is the id under which the client can fetch the rest of a long error.
    pub fn to_status(&self, details: Option<String>) -> Status {
        let classes = self.exception_classes();
        let mut metadata = HashMap::from([("classes".to_owned(), serde_json::json!(classes).to_string())]);
        if let Some((class, state)) = self.class {
            metadata.insert("errorClass".into(), class.into());
            metadata.insert("sqlState".into(), state.into());
        }
        metadata.extend(self.parameters_json().map(|json| ("messageParameters".into(), json)));
        metadata.extend(details.map(|id| ("errorId".into(), id)));
        let text = self.text();
        let info = ErrorDetails::with_error_info(&classes[0], "org.apache.spark", metadata);
        // Any other code makes clients try again, for minutes.
        Status::with_error_details(Code::Internal, &text[..text.floor_char_boundary(MAX_STATUS_MESSAGE_BYTES)], info)
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        failure.to_status(None)
    }
}

impl From<SparkError> for Failure {
    fn from(error: SparkError) -> Self {
        Self {
            class: error.class.map(|class| (class.name(), class.sql_state())),
            message: error.message.clone(),
            parameters: error.parameters.clone(),
        }
    }
}

impl From<firesteel_runtime::Error> for Failure {
    fn from(error: firesteel_runtime::Error) -> Self {
        if error.is_cancelled() {
            return Self::cancelled();
        }
        let message = error.to_string();
        let Some(known) = firesteel_runtime::classification(&error) else {
            return Self { class: None, message, parameters: BTreeMap::new() };
        };
        let last_line = format!("\n  [{}] SQLSTATE: {}", known.class, known.sql_state);
        Self {
            class: Some((known.class, known.sql_state)),
            message: message.strip_suffix(&last_line).unwrap_or(&message).to_owned(),
            parameters: known.parameters.clone(),
        }
    }
}

impl From<datafusion::arrow::error::ArrowError> for Failure {
    fn from(error: datafusion::arrow::error::ArrowError) -> Self {
        SparkError::from(error).into()
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(error: prost::DecodeError) -> Self {
        Self::invalid(error)
    }
}

/// A field that every stock client sets.
pub fn required<T>(field: Option<T>, what: &str) -> Result<T> {
    field.ok_or_else(|| Failure::invalid(format_args!("it has no {what}, or one of a newer version than the server's")))
}

/// Runs some work, and turns a panic into its failure. The error has only the place, since a message may hold data.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    firesteel_runtime::catch_panic(work).unwrap_or_else(|panic| {
        let place = panic.place.as_deref().unwrap_or("an unknown place");
        Err(firesteel_types::error!(Internal, "the request met a bug in Firesteel, which panicked at {place}").into())
    })
}
