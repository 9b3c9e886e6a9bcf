//! Functions on `VARIANT`.

use std::sync::Arc;

use firesteel_types::inference::merge_or;
use firesteel_types::json::{Grammar, Tape};
use firesteel_types::variant::{self, Edit, Encoded, Path, Variant};
use firesteel_types::{
    ErrorClass, EvalMode, Field, Result, Semantics, SparkError, SparkType, Value, error, quoted_if_needed, refuse,
};

use crate::Overloads;
use crate::call::Call;
use crate::documents;
use crate::function::{Function, Kind, Nulls, call_text, planned, rows, rows_with_nulls};
use crate::kernel::Row;
use crate::prepared::Prepare;
use crate::typed::Typed;

pub const FUNCTIONS: &[Function] = &[
    rows("parse_json|try_parse_json(any) -> variant", parse_json).plan(|call| match call.args[0].ty {
        SparkType::String | SparkType::Void => call.build(),
        _ => Err(call.mismatch()),
    }),
    rows("to_variant_object(any) -> variant", |a| Variant::from_value(&a[0], &a.types[0])?.encode()).plan(|call| {
        let ty = &call.args[0].ty;
        if ty.is_nested() && variant::can_come_from_variant(ty) {
            call.build()
        } else {
            Err(no_cast(ty, &call.returns))
        }
    }),
    rows("variant_get|try_variant_get(variant, string, any?) -> variant", get)
        .plan(plan_get)
        .nulls(Nulls::Always)
        .named(|name, args| call_text(name, &args[..args.len().min(2)])),
    planned("_variant_path(any, string)", |call| match &call.args[0].ty {
        SparkType::Variant => call.apply("variant_get", call.args.clone()),
        ty => refuse!(
            ColumnIsNotVariant,
            "a path after : needs a VARIANT, and not {ty}; parse_json makes one of a string"
        ),
    })
    .nulls(Nulls::Always),
    rows_with_nulls("is_variant_null(variant) -> boolean", |a| {
        Ok((!a[0].is_null() && Encoded::of(&a[0])?.is_null()).into())
    })
    .nulls(Nulls::Never),
    rows("is_valid_variant(variant) -> boolean", |a| match Variant::decode(&a[0]) {
        Err(error) if !error.is_data_error() => Err(error),
        outcome => Ok(outcome.is_ok().into()),
    }),
    rows("schema_of_variant(variant) -> string", |a| Ok(schema_text(&Variant::decode(&a[0])?.ty()?).into())),
    planned("schema_of_variant_agg(variant) -> string", |call| {
        let types = vec![call.apply("_variant_type", [call.arg(0)])?];
        let distinct = call.context.call(Overloads::internal("collect_set")?, types, call.clauses.clone())?;
        call.apply("_merged_variant_types", [distinct])
    })
    .kind(Kind::Aggregate)
    .nulls(Nulls::Never),
    rows("_variant_type(variant) -> string", |a| Ok(Variant::decode(&a[0])?.ty()?.sql().into()))
        .part_of("schema_of_variant_agg"),
    rows("_merged_variant_types(array<string>) -> string", merged_types).part_of("schema_of_variant_agg"),
    rows("variant_explode|variant_explode_outer(variant)", parts)
        .plan(plan_parts)
        .parameters(&["input"])
        .kind(Kind::Generator),
    rows("variant_insert|try_variant_insert(variant, string, any)", |a| edit(a, Edit::Insert)).plan(plan_edit),
    rows("variant_set|try_variant_set(variant, string, any, boolean?)", |a| {
        edit(a, if a.get(3).is_none_or(Value::bool) { Edit::Set } else { Edit::Replace })
    })
    .plan(plan_edit)
    .defaults(&["true"]),
    rows("variant_array_append|try_variant_array_append(variant, string, any)", |a| edit(a, Edit::Append))
        .plan(plan_edit),
    rows_with_nulls("variant_delete(variant, string, string*)", delete).nulls(Nulls::IfFirstArgument),
    rows("variant_strip_nulls(variant, boolean?)", |a| {
        let mut variant = Variant::decode(&a[0])?;
        variant.strip_nulls(a.get(1).is_none_or(Value::bool));
        variant.encode()
    })
    .plan(|call| call.constant(1).and_then(|_| call.build()))
    .defaults(&["true"]),
];

fn no_cast(from: &SparkType, to: &SparkType) -> SparkError {
    error!(CastNotAllowed, "cannot cast {from} to {to}").with("srcType", from.sql()).with("targetType", to.sql())
}

/// A path that is not valid, or damaged bytes, fail even a function whose name starts with `try_`. So its kernel runs in
/// the usual mode, and asks [`is_try`].
fn outside_try(call: Call<'_>) -> Call<'_> {
    Call { mode: call.context.mode(), ..call }
}

fn is_try(a: &Row<'_>) -> bool {
    a.kernel.public_name().starts_with("try_")
}

impl Prepare for Path {
    fn prepare(text: &str, _: &Semantics) -> Result<Self> {
        Self::parse(text).ok_or_else(|| {
            let error = error!(
                InvalidVariantGetPath,
                "'{text}' is not a path into a VARIANT, such as $.items[0]['unit price']"
            );
            error.with("path", text)
        })
    }
}

fn parse_json<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let (raw, name) = (a[0].text(), a.kernel.public_name());
    let mut tape = Tape::default();
    let json = documents::parse_json(Grammar::STANDARD, raw, &mut tape, name)?;
    let variant = json.and_then(|json| Variant::from_json(json).map_err(|error| error.to_string()));
    variant.map_err(|why| documents::malformed(name, raw, &why))?.encode()
}

fn plan_get(mut call: Call<'_>) -> Result<Typed> {
    let to = if call.args.len() > 2 { documents::schema(&call, 2)? } else { SparkType::Variant };
    if !variant::can_come_from_variant(&to) {
        return Err(no_cast(&SparkType::Variant, &to));
    }
    call.args.truncate(2);
    outside_try(call).returning(to)
}

fn get<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let Some(part) = Encoded::of(&a[0])?.get(&*a.prepared::<Path>(1)?)? else { return Ok(Value::Null) };
    let mode = if is_try(a) { EvalMode::Try } else { EvalMode::Ansi };
    part.decode()?.cast(&a.kernel.returns, &a.kernel.semantics.in_mode(mode))
}

/// As SQL writes a type, but a struct is an `OBJECT`, whose fields have no order.
fn schema_text(ty: &SparkType) -> String {
    match ty {
        SparkType::Array { element, .. } => format!("ARRAY<{}>", schema_text(element)),
        SparkType::Struct(fields) => {
            let field = |field: &Field| format!("{}: {}", quoted_if_needed(&field.name), schema_text(&field.ty));
            format!("OBJECT<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        other => other.sql(),
    }
}

fn merged_types<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let mut merged = SparkType::Void;
    for text in a[0].list() {
        merged = merge_or(&merged, &text.text().parse()?, &SparkType::Variant);
    }
    Ok(schema_text(&merged).into())
}

fn plan_parts(call: Call<'_>) -> Result<Typed> {
    let columns = [
        Field::new("pos", SparkType::Int, false),
        Field::new("key", SparkType::String, true),
        Field::new("value", SparkType::Variant, false),
    ];
    call.returning(SparkType::array(SparkType::Struct(columns.into()), false))
}

fn parts<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let parts: Vec<_> = match Variant::decode(&a[0])? {
        Variant::Array(items) => items.into_iter().map(|item| (None, item)).collect(),
        Variant::Object(members) => members.into_iter().map(|(key, value)| (Some(key), value)).collect(),
        _ => Vec::new(),
    };
    let mut bytes = 0;
    let rows = parts.into_iter().enumerate().map(|(at, (key, part))| {
        // Each part gets its own copy of the keys that it uses.
        let encoded = part.encode()?;
        bytes += encoded.list().iter().map(|half| half.bytes().len()).sum::<usize>();
        a.kernel.check_size(bytes)?;
        Ok(Value::List(vec![at.into(), key.into(), encoded]))
    });
    rows.collect()
}

fn plan_edit(call: Call<'_>) -> Result<Typed> {
    let ty = &call.args[2].ty;
    if !ty.is_void() && !variant::can_become_variant(ty) {
        return Err(no_cast(ty, &SparkType::Variant));
    }
    call.constant(3)?;
    outside_try(call).build()
}

/// The path to a part that is to be changed. Only an array that is appended to may be the whole variant.
fn target(a: &Row<'_>, at: usize, may_be_root: bool) -> Result<Arc<Path>> {
    let path = a.prepared::<Path>(at).map_err(|error| error.of_class(ErrorClass::InvalidVariantPath))?;
    if path.0.is_empty() && !may_be_root {
        refuse!(InvalidVariantPath, "{} needs the path to a part, and $ is the whole VARIANT", a.kernel.public_name());
    }
    Ok(path)
}

fn edit<'r>(a: &'r Row<'r>, edit: Edit) -> Result<Value<'r>> {
    let path = target(a, 1, edit == Edit::Append)?;
    let mut variant = Variant::decode(&a[0])?;
    match variant.edit(&path, edit, Variant::from_value(&a[2], &a.types[2])?) {
        Err(error) if is_try(a) && error.is_data_error() => Ok(Value::Null),
        outcome => outcome.and_then(|()| variant.encode()),
    }
}

fn delete<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    if a[0].is_null() {
        return Ok(Value::Null);
    }
    let mut variant = Variant::decode(&a[0])?;
    for at in (1..a.len()).filter(|&at| !a[at].is_null()) {
        variant.delete(&*target(a, at, false)?);
    }
    variant.encode()
}
