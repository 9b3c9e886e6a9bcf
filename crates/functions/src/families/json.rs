//! Functions on JSON text.

use std::sync::Arc;

use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Expr, lit};
use firesteel_types::column::Builder;
use firesteel_types::inference::settled;
use firesteel_types::json::{Decoder, Encoder, Grammar, Json, Path, Reading, Tape};
use firesteel_types::{ErrorClass, Result, Semantics, SparkType, json, refuse, schema_json};

use crate::call::Call;
use crate::context::Context;
use crate::documents::{self, Records, TextArgument, build_rows, by_first_argument, parse_json};
use crate::function::{Function, Nulls, columns, columns_with_nulls, planned};
use crate::kernel::Kernel;
use crate::prepared::Prepare;
use crate::texts;
use crate::typed::Typed;

pub const FUNCTIONS: &[Function] = &[
    columns("get_json_object(string, string)", at_path).nulls(Nulls::Always),
    columns("_json_paths(string, string*)", at_paths).part_of("get_json_object"),
    columns_with_nulls("_json_tuple(string, string*)", tuple).part_of("json_tuple"),
    columns("json_array_length(string) -> int", array_length).nulls(Nulls::Always),
    columns("json_object_keys(string) -> array<string>", object_keys).nulls(Nulls::Always),
    columns("from_json(string, any, any?)", from_json).plan(plan_from_json).nulls(Nulls::Always).named(|name, args| {
        match schema_json::parse_type_or_ddl(&args[1]) {
            Ok(SparkType::Map { .. }) => "entries".into(),
            _ => by_first_argument(name, args),
        }
    }),
    columns("to_json(any, any?) -> string", to_json).plan(plan_to_json).nulls(Nulls::Always).named(by_first_argument),
    planned("schema_of_json(any, any?) -> string", schema_of_json).nulls(Nulls::Never).named(by_first_argument),
];

/// The documents in a kernel's first argument, as the functions that take parts of them read them.
struct Documents<'a> {
    texts: TextArgument<'a>,
    tape: Tape,
    function: &'static str,
}

impl<'a> Documents<'a> {
    fn new(kernel: &Kernel, args: &'a [ColumnarValue]) -> Self {
        Self { texts: TextArgument::of(&args[0]), tape: Tape::default(), function: kernel.public_name() }
    }

    /// `None` if a row is NULL or malformed.
    #[inline]
    fn get(&mut self, row: usize) -> Result<Option<Json<'_>>> {
        let Some(text) = self.texts.get(row) else { return Ok(None) };
        parse_json(Grammar::EXTRACTION, text, &mut self.tape, self.function).map(Result::ok)
    }
}

#[inline]
fn push_text(text: Option<&str>, column: &mut Builder) {
    match text {
        Some(text) => column.push_text(text),
        None => column.push_null(),
    }
}

fn array_length(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let mut documents = Documents::new(kernel, args);
    build_rows(kernel, rows, |row, lengths| {
        lengths.push(&documents.get(row)?.filter(|json| json.is_array()).map(|array| array.items().count()).into());
        Ok(())
    })
}

fn object_keys(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let mut documents = Documents::new(kernel, args);
    build_rows(kernel, rows, |row, lists| {
        match documents.get(row)?.filter(|json| json.is_object()) {
            Some(object) => {
                object.entries().for_each(|(key, _)| lists.parts()[0].push_text(key.as_str()));
                lists.end_row();
            }
            None => lists.push_null(),
        }
        Ok(())
    })
}

/// The options of a call. A document whose type is wanted may be no deeper than a type.
struct Options<const FINDS_TYPES: bool = false> {
    records: Records,
    json: json::Options,
}

impl<const FINDS_TYPES: bool> Prepare for Options<FINDS_TYPES> {
    fn prepare(text: &str, semantics: &Semantics) -> Result<Self> {
        let mut json = json::Options::new(if FINDS_TYPES { Grammar::FILE } else { Grammar::FROM_JSON });
        let records = Records::read(text, semantics, &["lineSep"], |reader| json.read(reader))?;
        Ok(Self { records, json })
    }
}

fn check_root(call: &Call<'_>, ty: &SparkType) -> Result<()> {
    if !ty.is_nested() && *ty != SparkType::Variant {
        refuse!(InvalidJsonSchema, "{} works on a struct, an array, a map or a variant, and not on {ty}", call.name());
    }
    Ok(())
}

fn plan_from_json(call: Call<'_>) -> Result<Typed> {
    let (options, argument) = documents::options::<Options>(&call, 2)?;
    let returns = documents::schema(&call, 1)?;
    check_root(&call, &returns)?;
    if documents::has_other_keys(&returns) {
        refuse!(InvalidJsonMapKey, "the keys in JSON are strings, so it cannot be read as {returns}");
    }
    documents::refuse_types(&call, &returns, documents::is_interval)?;
    options.records.check(&call, &returns)?;
    documents::with_options(call, argument, returns)
}

fn plan_to_json(call: Call<'_>) -> Result<Typed> {
    let (_, argument) = documents::options::<Options>(&call, 1)?;
    check_root(&call, &call.args[0].ty)?;
    documents::with_options(call, argument, SparkType::String)
}

fn to_json(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let Options { records, json } = &*documents::prepared::<Options>(kernel, args)?;
    let values = args[0].to_array(rows)?;
    let encoder = Encoder::new(&values, &kernel.types[0], &records.times, json.style)?.limited(kernel.public_name());
    let write = |row, out: &mut String| {
        let is_written = || encoder.write(row, out).map(|()| true);
        kernel.or_null(values.is_valid(row).then(is_written).unwrap_or(Ok(false)))
    };
    Ok(texts::write(kernel, rows, write)?.into())
}

fn schema_of_json(call: Call<'_>) -> Result<Typed> {
    let (Options { records, json }, _) = documents::options::<Options<true>>(&call, 1)?;
    let text = documents::sample(&call)?;
    let found = match parse_json(json.grammar, &text, &mut Tape::default(), call.name())? {
        Ok(document) => json.inference.type_of(document, &records.times),
        Err(_) if json.grammar.is_blank(&text) => SparkType::Void,
        Err(why) => refuse!("schema_of_json was given a text that is not JSON: {why}"),
    };
    // An object with no fields is left out, unless it is what the record or its elements are.
    let empty = SparkType::Struct([].into());
    let ty = settled(&found, json.inference.drops_null_fields).unwrap_or_else(|| match &found {
        SparkType::Struct(_) => empty,
        SparkType::Array { element, .. } if matches!(**element, SparkType::Struct(_)) => SparkType::array(empty, true),
        _ => SparkType::String,
    });
    Ok(Typed::text(&ty.sql()))
}

/// How many values a document becomes. Even `{}` has one for each field of its struct.
fn count_values(json: Json<'_>, ty: &SparkType) -> usize {
    let inner: usize = match ty {
        SparkType::Array { element, .. } => json.items().map(|item| count_values(item, element)).sum(),
        SparkType::Map { value, .. } => json.entries().map(|(_, json)| 2 + count_values(json, value)).sum(),
        SparkType::Struct(fields) if json.is_object() => {
            let nested = fields.iter().filter(|field| field.ty.is_nested());
            let inside = nested.flat_map(|field| json.members(&field.name).map(|json| count_values(json, &field.ty)));
            fields.len() + inside.sum::<usize>()
        }
        _ => 0,
    };
    1 + inner
}

/// A struct with the member for each key. If one of them cannot be had, all are NULL.
fn tuple(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let mut documents = Documents::new(kernel, args);
    let keys: Vec<_> = args[1..].iter().map(TextArgument::of).collect();
    let mut room = String::new();
    build_rows(kernel, rows, |row, tuples| {
        let document = documents.get(row)?;
        let mut bytes = 0;
        let mut is_broken = false;
        for (key, field) in keys.iter().zip(tuples.parts()) {
            let member = |(json, key): (_, &str)| Json::members(json, key).filter(|member| !member.is_null()).last();
            let member = document.zip(key.get(row)).and_then(member);
            is_broken |= member.is_some_and(Json::is_broken);
            let text = member.filter(|_| !is_broken).and_then(|member| member.unquoted(&mut room));
            bytes += text.map_or(0, str::len);
            kernel.check_size(bytes)?;
            push_text(text, field);
        }
        if is_broken {
            tuples.truncate(row);
            tuples.parts().iter_mut().for_each(Builder::push_null);
        }
        tuples.end_row();
        Ok(())
    })
}

/// One call of `from_json`, on a batch.
struct FromJson<'a> {
    kernel: &'a Kernel,
    options: &'a Options,
    decoder: Decoder,
    /// The position of the field for the text of a malformed record.
    corrupt_field: Option<usize>,
    /// No value or key of a document becomes more values than this.
    values_per_token: usize,
}

fn from_json(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let options = &*documents::prepared::<Options>(kernel, args)?;
    let mut call = FromJson {
        kernel,
        options,
        decoder: Decoder::new(&kernel.returns),
        corrupt_field: options.records.corrupt_field(&kernel.returns),
        values_per_token: 3 * (json::count_fields(&kernel.returns) + 1),
    };
    let texts = TextArgument::of(&args[0]);
    let mut tape = Tape::default();
    build_rows(kernel, rows, |row, results| {
        let Some(raw) = texts.get(row) else {
            results.push_null();
            return Ok(());
        };
        let is_malformed = match parse_json(options.json.grammar, raw, &mut tape, kernel.public_name())? {
            Ok(document) => !call.read(document, raw, results)?,
            Err(_) if options.json.grammar.is_blank(raw) => {
                results.push_null();
                return Ok(());
            }
            Err(why) => options.records.check_mode(kernel, raw, why).map(|()| true)?,
        };
        call.finish_row(row, is_malformed.then_some(raw), results);
        Ok(())
    })
}

impl FromJson<'_> {
    /// Adds as much of a document as fits, which may be no row at all. False unless that is all of it.
    fn read(&mut self, document: Json<'_>, raw: &str, results: &mut Builder) -> Result<bool> {
        let Self { kernel, options: Options { records, json }, .. } = *self;
        let mut reading = Reading::of_text(&records.times, json.grammar);
        let fits = match &kernel.returns {
            SparkType::Struct(_) if document.is_array() => {
                let outcome = records.check_mode(kernel, raw, "it is an array, and not an object");
                return outcome.map(|()| false).map_err(|error| error.of_class(ErrorClass::JsonArrayAsStruct));
            }
            SparkType::Array { element, .. } if document.is_object() && matches!(**element, SparkType::Struct(_)) => {
                self.check_values(document, element, 1)?;
                self.decoder.read_items(std::iter::once(document), results, &mut reading)
            }
            ty if document.is_null() && *ty != SparkType::Variant => false,
            ty => {
                self.check_values(document, ty, 0)?;
                self.decoder.read(document, results, &mut reading)
            }
        };
        if let Some(error) = reading.error {
            return Err(error);
        }
        if !fits || reading.is_partial {
            return records.check_mode(kernel, raw, "it does not fit the schema").map(|()| false);
        }
        Ok(true)
    }

    /// Fails if a document and some `more` values are too many. Only a large one need be counted.
    fn check_values(&self, document: Json<'_>, ty: &SparkType, more: usize) -> Result<()> {
        if self.kernel.check_values(document.size().saturating_mul(self.values_per_token)).is_ok() {
            return Ok(());
        }
        self.kernel.check_values(count_values(document, ty) + more)
    }

    /// Adds the row if nothing could be read, and gives it the text of its record if that was malformed.
    fn finish_row(&self, row: usize, malformed: Option<&str>, results: &mut Builder) {
        if results.rows() == row {
            if !matches!(self.kernel.returns, SparkType::Struct(_)) {
                return results.push_null();
            }
            results.parts().iter_mut().for_each(Builder::push_null);
            results.end_row();
        }
        if let Some(at) = self.corrupt_field {
            let field = &mut results.parts()[at];
            field.truncate(row);
            push_text(malformed, field);
        }
    }
}

/// A path that is not valid finds nothing.
impl Prepare for Option<Path> {
    fn prepare(path: &str, _: &Semantics) -> Result<Self> {
        Ok(Path::parse(path))
    }
}

fn at_path(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let mut documents = Documents::new(kernel, args);
    let paths = TextArgument::of(&args[1]);
    let mut path_text = None;
    let mut path = Arc::new(None);
    let mut room = String::new();
    build_rows(kernel, rows, |row, results| {
        if paths.get(row) != path_text {
            path_text = paths.get(row);
            path = kernel.prepare::<Option<Path>>(path_text.unwrap_or_default())?;
        }
        match &*path {
            Some(path) => push_text(documents.get(row)?.and_then(|json| path.get(json, &mut room)), results),
            None => results.push_null(),
        }
        Ok(())
    })
}

/// A struct of what `get_json_object` gives for each of some constant paths. Each field has a size limit of its own.
fn at_paths(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let mut documents = Documents::new(kernel, args);
    let paths: Vec<_> = args[1..].iter().map(|path| TextArgument::of(path).get(0).and_then(Path::parse)).collect();
    let mut results = Builder::new(&kernel.storage);
    let mut room = String::new();
    for row in 0..rows {
        let document = documents.get(row)?;
        for (path, field) in paths.iter().zip(results.parts()) {
            push_text(document.zip(path.as_ref()).and_then(|(json, path)| path.get(json, &mut room)), field);
            kernel.check_size(field.bytes())?;
        }
        results.end_row();
    }
    Ok(results.finish()?.into())
}

/// A call of `get_json_object` on a column, with a constant path that is valid.
#[derive(Clone, Copy)]
pub struct JsonPathCall<'a> {
    /// The documents.
    pub column: &'a Column,
    /// The path.
    pub path: &'a str,
    kernel: &'a Kernel,
}

impl<'a> JsonPathCall<'a> {
    /// The call that an expression is, if it is such a one.
    pub fn of(expr: &'a Expr) -> Option<Self> {
        let Expr::ScalarFunction(call) = expr else { return None };
        let kernel = Kernel::of(&call.func).filter(|kernel| kernel.overload.name == "get_json_object")?;
        let [Expr::Column(column), Expr::Literal(ScalarValue::Utf8(Some(path)), _)] = &call.args[..] else {
            return None;
        };
        Path::parse(path).map(|_| Self { column, path, kernel })
    }

    /// A struct with a field for each path, which holds what this call would give with that path.
    pub fn at_paths(&self, paths: &[&str]) -> Result<Typed> {
        let context = Context { semantics: self.kernel.semantics, origin: self.kernel.site.origin, now: 0 };
        let mut args = vec![Typed::new(Expr::Column(self.column.clone()), SparkType::String)];
        args.extend(paths.iter().map(|&path| Typed::new(lit(path), SparkType::String)));
        let fields = (0..paths.len()).map(|at| (format!("c{at}"), SparkType::String));
        context.kernel("_json_paths", args, SparkType::structure(fields))
    }
}
