//! The one error that programs see.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use firesteel_scheduler::{FatalError, JobError};

/// A result whose error is Firesteel's.
///
/// ```
/// let count: firesteel::Result<u64> = firesteel::run(|sc| sc.range(0..3, 1).count());
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job or a program failed. It prints as a message for people, with `{}` and with `{:?}` alike, so that it reads
/// well when `main` returns it.
///
/// ```
/// let error = firesteel::run(|sc| sc.text_file("/no/such/file").count()).unwrap_err();
/// assert!(error.to_string().contains("/no/such/file"));
/// ```
#[derive(Clone)]
pub struct Error {
    message: Arc<str>,
    cancelled: bool,
    is_existing_output: bool,
    fatal: Option<Arc<FatalError>>,
    classification: Option<Arc<Classification>>,
}

/// What a front end says of an error, for programs that tell errors apart.
pub struct Classification {
    /// The kind of error.
    pub class: &'static str,
    /// The five characters by which database clients know that kind.
    pub sql_state: &'static str,
    /// The values that the message is about.
    pub parameters: BTreeMap<String, String>,
}

impl Error {
    /// An error with a message of your own.
    ///
    /// ```
    /// assert_eq!(firesteel::Error::msg("no input today").to_string(), "no input today");
    /// ```
    pub fn msg(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string().into(),
            cancelled: false,
            is_existing_output: false,
            fatal: None,
            classification: None,
        }
    }

    /// Whether the job was cancelled, rather than failed.
    ///
    /// ```
    /// assert!(!firesteel::Error::msg("no input today").is_cancelled());
    /// ```
    pub fn is_cancelled(&self) -> bool {
        self.cancelled
    }

    /// Spark's class for the error of a SQL statement, such as `DIVIDE_BY_ZERO`. Other errors have none.
    ///
    /// ```
    /// assert_eq!(firesteel::Error::msg("no input today").class(), None);
    /// ```
    pub fn class(&self) -> Option<&str> {
        self.classification.as_ref().map(|classification| classification.class)
    }

    /// The SQLSTATE of the error's [class](Self::class), such as `22012`.
    ///
    /// ```
    /// assert_eq!(firesteel::Error::msg("no input today").sql_state(), None);
    /// ```
    pub fn sql_state(&self) -> Option<&str> {
        self.classification.as_ref().map(|classification| classification.sql_state)
    }

    /// A value that the message is about, by its name in the error's [class](Self::class), such as `relationName`.
    ///
    /// ```
    /// assert_eq!(firesteel::Error::msg("no input today").parameter("relationName"), None);
    /// ```
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.classification.as_ref()?.parameters.get(name).map(String::as_str)
    }

    /// The failure of a write that `source` made.
    pub(crate) fn of_write(source: &str, error: &firesteel_storage::Error) -> Self {
        let is_existing_output = matches!(error, firesteel_storage::Error::OutputExists(_));
        Self { is_existing_output, ..Self::msg(format_args!("{source}: {error}")) }
    }

    pub(crate) fn of_job(error: &JobError) -> Self {
        match error {
            JobError::Cancelled(_) => Self { cancelled: true, ..Self::msg(error) },
            JobError::Fatal { cause, .. } => Self { fatal: Some(Arc::new(cause.clone())), ..Self::msg(error) },
            JobError::Invalid(_) | JobError::Failed(_) => Self::msg(error),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::msg(error)
    }
}

/// An error with its chain of causes. The outermost is often as vague as `transport error`.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut messages: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    messages.dedup();
    messages.join(": ")
}

// These are not methods, because every method of `Error` is public API.

/// An error with another message. Its kind and its [fatal cause](fatal_cause) stay as they are.
pub fn reworded(error: &Error, message: impl fmt::Display) -> Error {
    Error { message: message.to_string().into(), ..error.clone() }
}

/// An error with a class.
pub fn classified(error: Error, classification: Classification) -> Error {
    Error { classification: Some(Arc::new(classification)), ..error }
}

/// What a front end has said of an error.
pub fn classification(error: &Error) -> Option<&Classification> {
    error.classification.as_deref()
}

/// Whether a write failed only because its folder exists.
pub fn is_existing_output(error: &Error) -> bool {
    error.is_existing_output
}

/// The error for work that a front end has cancelled. It reads as that of a cancelled job.
pub fn cancelled(reason: &str) -> Error {
    Error::of_job(&JobError::Cancelled(reason.to_owned()))
}

/// The task's own message and detail, if a fatal error in a task is why a job failed.
pub fn fatal_cause(error: &Error) -> Option<&FatalError> {
    error.fatal.as_deref()
}
