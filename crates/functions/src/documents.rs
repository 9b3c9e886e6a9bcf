//! What the functions on JSON, CSV and XML share: their arguments for a schema and for options, and their malformed
//! records.
//!
//! A plan turns the map of options into one constant text, which the kernel [prepares](crate::prepared).

use std::fmt::Display;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, StringArray};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::ColumnarValue;
use firesteel_types::column::Builder;
use firesteel_types::formats::TimeFormats;
use firesteel_types::json::{Grammar, Json, Tape};
use firesteel_types::options::{GivenOption, GivenOptions, OptionReader};
use firesteel_types::records::{ParseMode, RecordOptions};
use firesteel_types::{Result, Semantics, SparkError, SparkType, Value, error, refuse, schema_json, size_limit};
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::function::call_text;
use crate::kernel::Kernel;
use crate::prepared::Prepare;
use crate::typed::Typed;

/// How many characters of a record an error shows.
const MAX_SHOWN_CHARS: usize = 100;

/// What each value and key of a document counts for. It is a token on a tape that grows by doubling.
const NODE_BYTES: usize = 48;

/// Options that mean something only for a file, in any of the formats.
const OF_FILES: [&str; 5] = ["charset", "compression", "encoding", "multiLine", "samplingRatio"];

/// The options of a call, as its kernel is given them.
#[derive(Serialize, Deserialize)]
struct Given {
    function: String,
    pairs: Vec<(String, String)>,
}

/// The options in an argument, which may be left out: as they are prepared, and as the kernel's argument.
pub fn options<T: Prepare>(call: &Call<'_>, at: usize) -> Result<(T, Typed)> {
    let name = call.name();
    match call.args.get(at).map(|arg| &arg.ty) {
        None => {}
        Some(SparkType::Map { key, value, .. }) if key.is_string() && value.is_string() => {}
        Some(ty @ SparkType::Map { .. }) => {
            refuse!(OptionsNotStrings, "the options of {name} must be strings, and not {ty}")
        }
        Some(_) => refuse!(OptionsNotAMap, "the options of {name} must be a map, such as map('mode', 'FAILFAST')"),
    }
    let pair = |entry: &Value<'_>| match entry.list() {
        [key, Value::Text(value)] => Ok((key.text().to_owned(), value.to_string())),
        _ => refuse!("an option of {name} is NULL"),
    };
    let pairs = call.constant(at)?.list().iter().map(pair).collect::<Result<_>>()?;
    let text = serde_json::to_string(&Given { function: name.into(), pairs }).map_err(SparkError::new)?;
    Ok((T::prepare(&text, &call.context.semantics)?, Typed::text(&text)))
}

/// The type that an argument names, in which everything may be NULL.
pub fn schema(call: &Call<'_>, at: usize) -> Result<SparkType> {
    match call.args[at].constant()? {
        Some(Value::Text(text)) => Ok(schema_json::parse_type_or_ddl(&text)?.without_lengths().as_nullable()),
        _ => refuse!(
            SchemaNotAString,
            "argument {} of {} must be a constant string that names a type",
            at + 1,
            call.name()
        ),
    }
}

/// The record that a function such as `schema_of_json` is given.
pub fn sample(call: &Call<'_>) -> Result<String> {
    match call.constant(0)? {
        Value::Text(text) => Ok(text.into_owned()),
        Value::Null => refuse!(UnexpectedNull, "{} cannot be given NULL", call.name()),
        _ => Err(call.mismatch()),
    }
}

/// The call's own kernel, on its first argument and its options.
pub fn with_options(mut call: Call<'_>, options: Typed, returns: SparkType) -> Result<Typed> {
    call.args.truncate(1);
    call.args.push(options);
    call.returning(returns)
}

/// A column's name, which shows neither the schema nor the options.
pub fn by_first_argument(name: &str, args: &[String]) -> String {
    call_text(name, &args[..args.len().min(1)])
}

/// Whether a type has a map whose keys are not strings.
pub fn has_other_keys(ty: &SparkType) -> bool {
    ty.holds(&|ty| matches!(ty, SparkType::Map { key, .. } if !key.is_string()))
}

/// Whether a type is an interval of any kind.
pub fn is_interval(ty: &SparkType) -> bool {
    ty.is_interval() || *ty == SparkType::Calendar
}

/// Refuses a type that Spark's function takes, and ours does not.
pub fn refuse_types(call: &Call<'_>, ty: &SparkType, is_lacking: fn(&SparkType) -> bool) -> Result<()> {
    if is_lacking(ty) {
        return Err(SparkError::unsupported(format_args!("the type {ty} in {}", call.name())));
    }
    ty.parts().into_iter().try_for_each(|part| refuse_types(call, part, is_lacking))
}

/// The error for a record that cannot be read.
pub fn malformed(function: &str, raw: &str, why: &str) -> SparkError {
    let shown: String = raw.chars().take(MAX_SHOWN_CHARS).collect();
    error!(MalformedRecord, "{function} cannot read '{shown}': {why}").with("badRecord", shown)
}

/// The options that all three formats have.
pub struct Records {
    pub options: RecordOptions,
    pub times: TimeFormats,
}

impl Records {
    /// Reads what [`options`] has made. `read_own` takes the format's own options, and those in `without_effect` are
    /// passed over. Any other is refused.
    pub fn read(
        text: &str,
        semantics: &Semantics,
        without_effect: &[&str],
        read_own: impl FnOnce(&mut OptionReader<'_>),
    ) -> Result<Self> {
        let given: Given = serde_json::from_str(text).map_err(SparkError::new)?;
        let has_effect = |GivenOption { key, value, .. }: &GivenOption<'_>| {
            let is_own_locale = key.eq_ignore_ascii_case("locale") && value.eq_ignore_ascii_case("en-US");
            !is_own_locale && !OF_FILES.iter().chain(without_effect).any(|name| name.eq_ignore_ascii_case(key))
        };
        let pairs = given.pairs.iter().map(|(key, value)| GivenOption { key, value, place: None });
        let mut reader =
            OptionReader::new(GivenOptions { owner: &given.function, pairs: pairs.filter(has_effect).collect() });
        let mut options = RecordOptions::default();
        options.read(&mut reader, semantics.time_parser);
        read_own(&mut reader);
        reader.finish().map_err(|mut errors| errors.remove(0))?;
        options.apply(*semantics);
        Ok(Self { times: options.time_formats()?, options })
    }

    /// Fails unless a function can read values of a type with these options.
    pub fn check(&self, call: &Call<'_>, ty: &SparkType) -> Result<()> {
        if self.options.mode == ParseMode::DropMalformed {
            refuse!(ParseModeUnsupported, "{} cannot drop a row; its modes are PERMISSIVE and FAILFAST", call.name());
        }
        if self.corrupt_field(ty).is_some_and(|at| !ty.parts()[at].is_string()) {
            let name = self.options.corrupt_column();
            refuse!(
                InvalidCorruptRecordType,
                "the field {name} gets the text of a malformed record, so it must be a string"
            );
        }
        Ok(())
    }

    /// The position of a struct's field for the text of a malformed record, if it has one.
    pub fn corrupt_field(&self, ty: &SparkType) -> Option<usize> {
        let SparkType::Struct(fields) = ty else { return None };
        fields.iter().position(|field| field.name == self.options.corrupt_column())
    }

    /// Under `FAILFAST`, makes an error of a malformed record.
    pub fn check_mode(&self, kernel: &Kernel, raw: &str, why: impl Display) -> Result<()> {
        if self.options.mode == ParseMode::FailFast {
            return Err(malformed(kernel.public_name(), raw, &why.to_string()));
        }
        Ok(())
    }

    /// A kernel's result, from as much as could be read of a record. `fault` says why that is not all of it.
    pub fn result<'r>(
        &self,
        kernel: &Kernel,
        read: Value<'r>,
        raw: Option<&'r str>,
        fault: Option<&str>,
    ) -> Result<Value<'r>> {
        if let Some(why) = fault {
            self.check_mode(kernel, raw.unwrap_or_default(), why)?;
        }
        let SparkType::Struct(fields) = &kernel.returns else { return Ok(read) };
        let mut values = if let Value::List(values) = read { values } else { vec![Value::Null; fields.len()] };
        if let Some(at) = self.corrupt_field(&kernel.returns) {
            values[at] = raw.filter(|_| fault.is_some()).into();
        }
        Ok(Value::List(values))
    }
}

/// The options that a plan has given to a kernel as its second argument.
pub fn prepared<T: Prepare>(kernel: &Kernel, args: &[ColumnarValue]) -> Result<Arc<T>> {
    kernel.prepare(TextArgument::of(&args[1]).get(0).unwrap_or_default())
}

/// An argument that is a string. If it is `void`, each row is NULL.
#[derive(Clone, Copy)]
pub enum TextArgument<'a> {
    Constant(Option<&'a str>),
    Column(&'a StringArray),
}

impl<'a> TextArgument<'a> {
    pub fn of(arg: &'a ColumnarValue) -> Self {
        match arg {
            ColumnarValue::Scalar(ScalarValue::Utf8(text)) => Self::Constant(text.as_deref()),
            ColumnarValue::Scalar(_) => Self::Constant(None),
            ColumnarValue::Array(array) => array.as_string_opt().map_or(Self::Constant(None), Self::Column),
        }
    }

    #[inline]
    pub fn get(self, row: usize) -> Option<&'a str> {
        match self {
            Self::Constant(text) => text,
            Self::Column(texts) => texts.is_valid(row).then(|| texts.value(row)),
        }
    }
}

/// A kernel's result, to which `push` adds each row, for as long as it stays within the size limit.
#[inline]
pub fn build_rows(
    kernel: &Kernel,
    rows: usize,
    mut push: impl FnMut(usize, &mut Builder) -> Result<()>,
) -> Result<ColumnarValue> {
    let mut results = Builder::new(&kernel.storage);
    let is_fixed = kernel.storage.is_primitive();
    for row in 0..rows {
        if let Err(error) = push(row, &mut results) {
            kernel.or_null::<()>(Err(error))?;
            results.truncate(row);
            results.push_null();
        }
        if !is_fixed {
            kernel.check_size(results.bytes())?;
        }
    }
    Ok(results.finish()?.into())
}

/// The first document in a text, or why there is none. Its tape can take many times the bytes of the text.
#[inline]
pub fn parse_json<'t>(
    grammar: Grammar,
    text: &'t str,
    tape: &'t mut Tape,
    function: &str,
) -> Result<Result<Json<'t>, String>> {
    if text.len() * NODE_BYTES > size_limit::current() {
        size_limit::check(function, count_nodes(text) * NODE_BYTES)?;
    }
    Ok(grammar.parse_first(text, tape).map_err(|error| error.message))
}

/// About how many values and keys a document has. One follows each bracket, comma and colon outside a string.
fn count_nodes(text: &str) -> usize {
    let mut bytes = text.bytes();
    let mut open_quote = None;
    let mut nodes = 0;
    while let Some(byte) = bytes.next() {
        match (open_quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(quote), _) if quote == byte => open_quote = None,
            (None, b'"' | b'\'') => open_quote = Some(byte),
            (None, b'[' | b'{' | b',' | b':') => nodes += 1,
            _ => {}
        }
    }
    nodes
}
