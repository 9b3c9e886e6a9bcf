//! Thrift's structs as plain trees. An object that is read, changed and sent back keeps the fields that we do not know,
//! whichever release of Hive added them.

use std::collections::BTreeMap;

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TSetIdentifier,
    TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

/// No object of the metastore's is nearly this deep.
const MAX_DEPTH: usize = 32;

pub type Texts = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Record),
    List(TType, Vec<Datum>),
    Set(TType, Vec<Datum>),
    Map([TType; 2], Vec<[Datum; 2]>),
}

/// A struct's fields, by their numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record(pub BTreeMap<i16, Datum>);

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<bool> for Datum {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<Record> for Datum {
    fn from(record: Record) -> Self {
        Self::Struct(record)
    }
}

impl From<Vec<Record>> for Datum {
    fn from(records: Vec<Record>) -> Self {
        Self::List(TType::Struct, records.into_iter().map(Self::Struct).collect())
    }
}

impl From<&[String]> for Datum {
    fn from(texts: &[String]) -> Self {
        Self::List(TType::String, texts.iter().map(|text| text.as_str().into()).collect())
    }
}

impl From<&Texts> for Datum {
    fn from(texts: &Texts) -> Self {
        Self::Map(
            [TType::String; 2],
            texts.iter().map(|(key, value)| [key.as_str().into(), value.as_str().into()]).collect(),
        )
    }
}

impl Datum {
    fn text(&self) -> Option<&str> {
        if let Self::Bytes(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Set(..) => TType::Set,
            Self::Map(..) => TType::Map,
        }
    }

    fn read(kind: TType, input: &mut dyn TInputProtocol, depth: usize) -> thrift::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(new_protocol_error(ProtocolErrorKind::DepthLimit, "the answer is nested too deeply"));
        }
        let items = |input: &mut dyn TInputProtocol, kind, count| {
            (0..count).map(|_| Self::read(kind, input, depth + 1)).collect::<thrift::Result<_>>()
        };
        Ok(match kind {
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => Self::Struct(Record::read_at(input, depth + 1)?),
            TType::List => {
                let list = input.read_list_begin()?;
                Self::List(list.element_type, items(input, list.element_type, list.size)?)
            }
            TType::Set => {
                let set = input.read_set_begin()?;
                Self::Set(set.element_type, items(input, set.element_type, set.size)?)
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let [key, value] = [map.key_type, map.value_type].map(|kind| kind.unwrap_or(TType::String));
                let entry = |_| Ok([Self::read(key, input, depth + 1)?, Self::read(value, input, depth + 1)?]);
                Self::Map([key, value], (0..map.size).map(entry).collect::<thrift::Result<_>>()?)
            }
            other => {
                return Err(new_protocol_error(ProtocolErrorKind::InvalidData, format!("the answer has a {other}")));
            }
        })
    }

    /// The binary protocol marks the end of nothing but a struct's fields.
    fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let items = match self {
            Self::Bool(flag) => return output.write_bool(*flag),
            Self::I8(number) => return output.write_i8(*number),
            Self::I16(number) => return output.write_i16(*number),
            Self::I32(number) => return output.write_i32(*number),
            Self::I64(number) => return output.write_i64(*number),
            Self::Double(number) => return output.write_double(*number),
            Self::Bytes(bytes) => return output.write_bytes(bytes),
            Self::Struct(record) => return record.write(output),
            Self::List(kind, items) => {
                output.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32)).map(|()| &items[..])
            }
            Self::Set(kind, items) => {
                output.write_set_begin(&TSetIdentifier::new(*kind, items.len() as i32)).map(|()| &items[..])
            }
            Self::Map([key, value], entries) => output
                .write_map_begin(&TMapIdentifier::new(*key, *value, entries.len() as i32))
                .map(|()| entries.as_flattened()),
        };
        items?.iter().try_for_each(|item| item.write(output))
    }
}

impl Record {
    pub fn read(input: &mut dyn TInputProtocol) -> thrift::Result<Self> {
        Self::read_at(input, 0)
    }

    fn read_at(input: &mut dyn TInputProtocol, depth: usize) -> thrift::Result<Self> {
        let mut fields = BTreeMap::new();
        input.read_struct_begin()?;
        loop {
            let field = input.read_field_begin()?;
            if field.field_type == TType::Stop {
                return input.read_struct_end().map(|()| Self(fields));
            }
            fields.insert(field.id.unwrap_or_default(), Datum::read(field.field_type, input, depth)?);
        }
    }

    pub fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        output.write_struct_begin(&TStructIdentifier::new(""))?;
        for (&number, value) in &self.0 {
            output.write_field_begin(&TFieldIdentifier::new("", value.kind(), number))?;
            value.write(output)?;
        }
        output.write_field_stop()?;
        output.write_struct_end()
    }

    #[must_use]
    pub fn with(mut self, field: i16, value: impl Into<Datum>) -> Self {
        self.0.insert(field, value.into());
        self
    }

    // A field that is not there is empty.

    pub fn text(&self, field: i16) -> &str {
        self.0.get(&field).and_then(Datum::text).unwrap_or_default()
    }

    pub fn number(&self, field: i16) -> i32 {
        if let Some(Datum::I32(number)) = self.0.get(&field) { *number } else { 0 }
    }

    pub fn record(&self, field: i16) -> Self {
        if let Some(Datum::Struct(record)) = self.0.get(&field) { record.clone() } else { Self::default() }
    }

    fn items(&self, field: i16) -> &[Datum] {
        if let Some(Datum::List(_, items)) = self.0.get(&field) { items } else { &[] }
    }

    pub fn records(&self, field: i16) -> Vec<Self> {
        self.items(field)
            .iter()
            .filter_map(|item| if let Datum::Struct(record) = item { Some(record.clone()) } else { None })
            .collect()
    }

    pub fn list(&self, field: i16) -> Vec<String> {
        self.items(field).iter().filter_map(Datum::text).map(str::to_owned).collect()
    }

    pub fn map(&self, field: i16) -> Texts {
        let Some(Datum::Map(_, entries)) = self.0.get(&field) else { return Texts::new() };
        entries.iter().filter_map(|[key, value]| Some((key.text()?.to_owned(), value.text()?.to_owned()))).collect()
    }
}
