//! Functions on one record of CSV.

use std::borrow::Cow;

use datafusion::logical_expr::ColumnarValue;
use firesteel_types::column::Builder;
use firesteel_types::csv::{Dialect, Lines, Record, Writer};
use firesteel_types::inference::settled;
use firesteel_types::{Result, Semantics, SparkError, SparkType, Value, refuse, size_limit, text};

use crate::call::Call;
use crate::documents::{self, Records, TextArgument, build_rows, by_first_argument};
use crate::function::{Function, Nulls, columns, planned, rows};
use crate::kernel::{Kernel, Row};
use crate::prepared::Prepare;
use crate::typed::Typed;

pub const FUNCTIONS: &[Function] = &[
    columns("from_csv(string, any, any?)", from_csv)
        .plan(plan_from_csv)
        .nulls(Nulls::IfFirstArgument)
        .named(by_first_argument),
    rows("to_csv(any, any?) -> string", to_csv).plan(plan_to_csv).nulls(Nulls::Always).named(by_first_argument),
    planned("schema_of_csv(any, any?) -> string", schema_of_csv).nulls(Nulls::Never).named(by_first_argument),
];

/// The last two are limits of Spark's parser, which programs raise.
const WITHOUT_EFFECT: [&str; 5] = ["header", "inferSchema", "enforceSchema", "maxColumns", "maxCharsPerColumn"];

struct Options {
    records: Records,
    dialect: Dialect,
    writer: Writer,
}

impl Prepare for Options {
    fn prepare(text: &str, semantics: &Semantics) -> Result<Self> {
        let mut dialect = Dialect::default();
        let records = Records::read(text, semantics, &WITHOUT_EFFECT, |reader| dialect.read(reader))?;
        Ok(Self { records, writer: Writer::new(&dialect), dialect })
    }
}

/// A function's argument, which is one record whatever line breaks it has.
struct Argument;

impl Lines for Argument {
    type Error = SparkError;

    fn is_multi_line(&self) -> bool {
        false
    }

    fn continue_record(&mut self, _: &mut Record) -> Result<bool> {
        Ok(false)
    }

    fn place(&self) -> String {
        "a text of CSV".into()
    }
}

impl Options {
    /// Makes a record of a text. False for an empty text or a comment.
    fn cut(&self, text: &str, record: &mut Record) -> Result<bool> {
        if text.is_empty() || self.dialect.comment.is_some_and(|mark| text.starts_with(mark)) {
            return Ok(false);
        }
        record.clear();
        record.raw.push_str(text);
        record.cut(&self.dialect, &mut Argument).map(|()| true)
    }

    /// A value that is not NULL, before it is quoted.
    fn show<'v>(&self, value: &'v Value<'_>, ty: &SparkType) -> Result<Cow<'v, str>> {
        let items = match value {
            Value::Bytes(bytes) => return Ok(text::show_bytes(bytes).into()),
            Value::List(items) if ty.is_nested() => items,
            _ => return self.records.times.show(value, ty),
        };
        let parts = ty.parts();
        let (open, close) = if matches!(ty, SparkType::Array { .. }) { ("[", "]") } else { ("{", "}") };
        let mut shown = String::from(open);
        for (at, item) in items.iter().enumerate() {
            let (mark, space) = if at > 0 { (",", " ") } else { ("", "") };
            shown += mark;
            if matches!(ty, SparkType::Map { .. }) {
                self.push_part(space, &item.list()[0], parts[0], &mut shown)?;
                shown += " ->";
                self.push_part(" ", &item.list()[1], parts[1], &mut shown)?;
            } else {
                self.push_part(space, item, parts[at % parts.len()], &mut shown)?;
            }
            size_limit::check("to_csv", shown.len())?;
        }
        Ok((shown + close).into())
    }

    /// A NULL is left out with its space, unless `nullValue` gives a text for it. That has a space even at the start.
    fn push_part(&self, space: &str, value: &Value<'_>, ty: &SparkType, out: &mut String) -> Result<()> {
        match (value, self.dialect.null_value.as_str()) {
            (Value::Null, "") => {}
            (Value::Null, null) => out.extend([" ", null]),
            _ => out.extend([space, &self.show(value, ty)?]),
        }
        Ok(())
    }
}

fn plan_from_csv(call: Call<'_>) -> Result<Typed> {
    let (options, argument) = documents::options::<Options>(&call, 2)?;
    let returns = documents::schema(&call, 1)?;
    let SparkType::Struct(fields) = &returns else {
        refuse!(SchemaNotAStruct, "the schema of from_csv must be a list of columns, and not {returns}")
    };
    if let Some(field) = fields.iter().find(|field| field.ty.is_nested()) {
        refuse!(UnsupportedType, "the field {} is {}, which CSV cannot hold", field.name, field.ty);
    }
    documents::refuse_types(&call, &returns, |ty| documents::is_interval(ty) || *ty == SparkType::Variant)?;
    options.records.check(&call, &returns)?;
    documents::with_options(call, argument, returns)
}

fn from_csv(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let options = documents::prepared::<Options>(kernel, args)?;
    let Options { records, dialect, .. } = &*options;
    let corrupt = records.corrupt_field(&kernel.returns);
    // The fields that a record has, each with its position in the struct.
    let fields: Vec<_> =
        kernel.returns.parts().into_iter().enumerate().filter(|(at, _)| Some(*at) != corrupt).collect();
    let texts = TextArgument::of(&args[0]);
    let mut record = Record::default();
    build_rows(kernel, rows, |row, results| {
        let Some(raw) = texts.get(row) else {
            results.push_null();
            return Ok(());
        };
        if !options.cut(raw, &mut record)? {
            records.check_mode(kernel, "", "it has no fields")?;
            results.parts().iter_mut().for_each(Builder::push_null);
            results.end_row();
            return Ok(());
        }
        let width = fields.len();
        let mut fault = (record.width() != width).then(|| format!("it has {} fields, and not {width}", record.width()));
        for (at, &(position, ty)) in fields.iter().enumerate() {
            if !dialect.push(record.field(at), ty, &records.times, &mut results.parts()[position])? {
                fault.get_or_insert_with(|| format!("its field {} is not a valid {ty}", at + 1));
            }
        }
        let line = raw.strip_suffix("\r\n").or(raw.strip_suffix('\n')).unwrap_or(raw);
        if let Some(why) = &fault {
            records.check_mode(kernel, line, why)?;
        }
        if let Some(at) = corrupt {
            results.parts()[at].push(&fault.map(|_| line).into());
        }
        results.end_row();
        Ok(())
    })
}

fn plan_to_csv(call: Call<'_>) -> Result<Typed> {
    let (_, argument) = documents::options::<Options>(&call, 1)?;
    let ty = &call.args[0].ty;
    if !matches!(ty, SparkType::Struct(_)) || ty.holds_variant() {
        refuse!(UnsupportedInputType, "to_csv works on a struct that holds no VARIANT, and not on {ty}");
    }
    documents::with_options(call, argument, SparkType::String)
}

fn to_csv<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let options = a.prepared::<Options>(1)?;
    let SparkType::Struct(fields) = &a.types[0] else { return Ok(Value::Null) };
    let mut line = String::new();
    for (at, (value, field)) in a[0].list().iter().zip(fields.iter()).enumerate() {
        let cell = (!value.is_null()).then(|| options.show(value, &field.ty)).transpose()?;
        options.writer.write_field(at, cell.as_deref(), &mut line);
    }
    Ok(Some(line).filter(|line| !line.is_empty()).into())
}

fn schema_of_csv(call: Call<'_>) -> Result<Typed> {
    let (options, _) = documents::options::<Options>(&call, 1)?;
    let mut record = Record::default();
    if !options.cut(&documents::sample(&call)?, &mut record)? {
        refuse!("schema_of_csv was given a text that has no fields");
    }
    let column = |at| {
        let mut found = SparkType::Void;
        options.dialect.widen(&mut found, record.field(at), &options.records.times);
        Some((format!("_c{at}"), settled(&found, false)?))
    };
    Ok(Typed::text(&SparkType::structure((0..record.width()).filter_map(column)).sql()))
}
