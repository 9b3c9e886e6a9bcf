//! Matches a file's columns to a record's fields.

use csv::StringRecord;
use serde::de::{self, DeserializeOwned, Visitor};

/// The header, with each name that stands for one of `T`'s fields spelt as that field is. Otherwise an `Option` field
/// whose column differs only in letter case would be `None` in every row, and nobody would be told.
pub fn names<T: DeserializeOwned>(header: &StringRecord) -> Result<StringRecord, String> {
    let mut fields = Fields(&[]);
    // This always fails, once it has learnt the fields, if `T` is a struct.
    let _ = T::deserialize(&mut fields);
    let field_for = |name: &str| {
        let alike = || {
            fields.0.iter().find(|field| {
                field.to_lowercase() == name.to_lowercase() && !header.iter().any(|other| other == **field)
            })
        };
        fields.0.iter().find(|field| **field == name).or_else(alike).copied()
    };
    if !fields.0.is_empty() && !header.iter().any(|name| field_for(name.trim()).is_some()) {
        return Err(format!(
            "the header is {:?}, which has none of the fields {}; check the delimiter, and that the header is the first row",
            header.iter().collect::<Vec<_>>(),
            fields.0.join(", ")
        ));
    }
    Ok(header.iter().map(str::trim).map(|name| field_for(name).unwrap_or(name)).collect())
}

pub fn parse<T: DeserializeOwned>(row: &StringRecord, names: Option<&StringRecord>, width: usize) -> Result<T, String> {
    // Spreadsheets pad rows with empty fields, which lose nothing.
    if row.len() < width || row.iter().skip(width).any(|field| !field.is_empty()) {
        return Err(format!("the row has {} fields, but the file's first row has {width}", row.len()));
    }
    let mut trimmed;
    let row = if row.len() > width {
        trimmed = row.clone();
        trimmed.truncate(width);
        &trimmed
    } else {
        row
    };
    row.deserialize(names).map_err(|error| {
        let csv::ErrorKind::Deserialize { err, .. } = error.kind() else { return error.to_string() };
        let Some(at) = err.field().map(|at| at as usize) else { return err.kind().to_string() };
        let column = names.and_then(|names| names.get(at)).map_or_else(|| (at + 1).to_string(), str::to_owned);
        format!("column {column} is {:?}: {}", row.get(at).unwrap_or_default(), err.kind())
    })
}

/// A deserializer that only notes which fields a struct asks for.
struct Fields(&'static [&'static str]);

impl<'de> de::Deserializer<'de> for &mut Fields {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no value"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map enum identifier ignored_any
    }
}
