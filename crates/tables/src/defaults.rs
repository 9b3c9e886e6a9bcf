//! Column defaults. As in Spark, each is a piece of SQL in its column's metadata.

use firesteel_analyzer::default_value;
use firesteel_plan::Expr;
use firesteel_syntax::parse_expression;
use firesteel_types::time::Zone;
use firesteel_types::{ErrorClass, Field, Semantics, SparkError, SparkType, Value, error, refuse, text};

use crate::Result;
use crate::files::FileFormat;

/// What a write gives to a column that it leaves out, if that is not NULL.
pub fn of(column: &Field) -> Result<Option<Expr>, SparkError> {
    column.metadata_text(Field::DEFAULT).map(|sql| parse_expression(&sql).map_err(unusable(column))).transpose()
}

fn unusable(column: &Field) -> impl Fn(SparkError) -> SparkError {
    |cause| {
        let is_variable = cause.is(ErrorClass::DefaultNotConstant);
        let class = if is_variable { ErrorClass::DefaultNotConstant } else { ErrorClass::DefaultOfWrongType };
        error!("the default of the column {} cannot be used: {cause}", column.name).of_class(class)
    }
}

/// Checks a column's default, and gives its value as of now.
pub fn check(column: &Field, semantics: Semantics) -> Result<Option<Value<'static>>> {
    let value = of(column)?.map(|default| default_value(&default, column, semantics).map_err(unusable(column)));
    Ok(value.transpose()?)
}

/// A new column, whose default as of now becomes its value in the rows that are there already.
pub fn fixed_for_old_rows(column: &Field, semantics: Semantics) -> Result<Field> {
    let mut column = column.clone();
    if let (Some(value), Some(written)) = (check(&column, semantics)?, column.metadata_text(Field::DEFAULT)) {
        // These are the types whose defaults can depend on the moment, or on the session.
        let sql = if !value.is_null() && (column.ty.is_datetime() || column.ty.is_string()) {
            let shown = text::show(&value, &column.ty, Zone::UTC)?.replace('\\', "\\\\").replace('\'', "\\'");
            let zone = if column.ty == SparkType::Timestamp { "Z" } else { "" };
            format!("CAST('{shown}{zone}' AS {})", column.ty.without_lengths().sql())
        } else {
            written
        };
        column.set_metadata_text(Field::DEFAULT_IN_OLD_FILES, &sql);
    }
    Ok(column)
}

/// The same column with no default.
pub fn without(column: &Field) -> Field {
    let mut column = column.clone();
    column.metadata.retain(|key, _| key != Field::DEFAULT && key != Field::DEFAULT_IN_OLD_FILES);
    column
}

/// The value of each column that is not NULL in a file which lacks it.
pub(crate) fn in_old_files(
    columns: &[Field],
    format: &FileFormat,
    semantics: Semantics,
) -> Result<Vec<(String, Value<'static>)>> {
    let mut values = Vec::new();
    for column in columns {
        let Some(sql) = column.metadata_text(Field::DEFAULT_IN_OLD_FILES) else { continue };
        check_format(column, format)?;
        let value = parse_expression(&sql).and_then(|default| default_value(&default, column, semantics));
        values.push((column.name.clone(), value.map_err(unusable(column))?));
    }
    Ok(values)
}

/// In a text, a field that was added later cannot be told from one that is NULL.
pub(crate) fn check_format(column: &Field, format: &FileFormat) -> Result<()> {
    if *column != without(column) && !matches!(format, FileFormat::Parquet(_)) {
        refuse!(Unsupported, "the column {} has a default, which only Parquet and Delta tables can have", column.name);
    }
    Ok(())
}
