//! A schema as `printSchema` and `toDDL` write it.

use firesteel_types::schema_json::type_name;
use firesteel_types::{Field, SparkType};

/// The columns as a tree, of at most `levels` levels.
pub fn tree(columns: &[Field], levels: Option<usize>) -> String {
    let mut text = String::from("root\n");
    add_parts(&SparkType::Struct(columns.into()), " |", levels.unwrap_or(usize::MAX), &mut text);
    text
}

fn add_parts(ty: &SparkType, prefix: &str, levels: usize, text: &mut String) {
    let Some(levels_below) = levels.checked_sub(1) else { return };
    let mut add = |name: &str, part: &SparkType, nullability: String| {
        *text += &format!("{prefix}-- {}: {}{nullability}\n", crate::show::escaped(name), type_name(part));
        add_parts(part, &format!("{prefix}    |"), levels_below, text);
    };
    match ty {
        SparkType::Array { element, contains_null } => {
            add("element", element, format!(" (containsNull = {contains_null})"))
        }
        SparkType::Map { key, value, value_contains_null } => {
            add("key", key, String::new());
            add("value", value, format!(" (valueContainsNull = {value_contains_null})"));
        }
        SparkType::Struct(fields) => {
            fields.iter().for_each(|field| add(&field.name, &field.ty, format!(" (nullable = {})", field.nullable)));
        }
        _ => {}
    }
}

/// The columns as `CREATE TABLE` lists them.
pub fn ddl(columns: &[Field]) -> String {
    let column = |column: &Field| {
        let is_plain = column.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && column.name.starts_with(|c: char| !c.is_ascii_digit());
        let name = if is_plain { column.name.clone() } else { format!("`{}`", column.name.replace('`', "``")) };
        let comment = column
            .comment
            .as_ref()
            .map(|text| format!(" COMMENT '{}'", text.replace('\\', "\\\\").replace('\'', "\\'")));
        format!(
            "{name} {}{}{}",
            column.ty.sql(),
            if column.nullable { "" } else { " NOT NULL" },
            comment.unwrap_or_default()
        )
    };
    columns.iter().map(column).collect::<Vec<_>>().join(",")
}
