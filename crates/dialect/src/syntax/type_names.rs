//! Types and column lists as a script writes them.

use datafusion::arrow::datatypes::{DataType, Field, Fields};
use sqlparser::ast::{self, ArrayElemTypeDef, ExactNumberInfo, IntervalFields, TimezoneInfo};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token};

use super::grammar;
use crate::{Problem, Result, refuse, types};

pub fn convert(written: &ast::DataType) -> Result<DataType> {
    use ast::DataType as Sql;
    Ok(match written {
        Sql::Boolean => DataType::Boolean,
        Sql::TinyInt(None) => DataType::Int8,
        Sql::SmallInt(None) => DataType::Int16,
        Sql::Int(None) | Sql::Integer(None) => DataType::Int32,
        Sql::BigInt(None) => DataType::Int64,
        Sql::Float(ExactNumberInfo::None) | Sql::Real => DataType::Float32,
        Sql::Double(ExactNumberInfo::None) => DataType::Float64,
        Sql::Decimal(size) | Sql::Numeric(size) | Sql::Dec(size) => match *size {
            ExactNumberInfo::None => DataType::Decimal128(10, 0),
            ExactNumberInfo::Precision(precision @ 1..=38) => DataType::Decimal128(precision as u8, 0),
            ExactNumberInfo::PrecisionAndScale(precision @ 1..=38, scale)
                if (0..=precision as i64).contains(&scale) =>
            {
                DataType::Decimal128(precision as u8, scale as i8)
            }
            _ => refuse!("{written} is not a valid type: the precision is 1 to 38, and the scale 0 to the precision"),
        },
        Sql::String(None) | Sql::Varchar(Some(_)) | Sql::Char(Some(_)) | Sql::Character(Some(_)) => DataType::Utf8,
        Sql::Binary(None) => DataType::Binary,
        Sql::Date => DataType::Date32,
        Sql::Timestamp(None, TimezoneInfo::None) => types::timestamp(),
        Sql::TimestampNtz(None) => types::LOCAL_TIMESTAMP,
        Sql::Interval { fields: Some(IntervalFields::Month | IntervalFields::YearToMonth), .. } => types::MONTHS,
        Sql::Interval { fields: Some(IntervalFields::Day), .. } => types::DAYS,
        Sql::Interval { fields: Some(IntervalFields::Second | IntervalFields::DayToSecond), .. } => types::DURATION,
        Sql::Array(ArrayElemTypeDef::AngleBracket(element)) => types::array(convert(element)?),
        Sql::Map(key, value, _) => types::map(convert(key)?, convert(value)?),
        Sql::Struct(fields, _) => {
            let field = |field: &ast::StructField| match &field.field_name {
                Some(name) => Ok((name.value.clone(), convert(&field.field_type)?)),
                None => Err(Problem::new(format_args!("a field of {written} has no name"))),
            };
            types::structure(fields.iter().map(field).collect::<Result<Vec<_>>>()?)
        }
        other => match other.to_string().to_ascii_lowercase().as_str() {
            "byte" => DataType::Int8,
            "short" => DataType::Int16,
            "timestamp_ltz" => types::timestamp(),
            "void" => DataType::Null,
            _ => return Err(Problem::unsupported(format_args!("the type {written}"))),
        },
    })
}

/// A column's name, and its type if it has one. The length of a `VARCHAR` is kept in the field's metadata.
pub(super) fn column(parser: &mut Parser) -> Result<(String, Option<Field>)> {
    let name = parser.parse_identifier()?.value;
    let _ = parser.consume_token(&Token::Colon);
    let next = parser.peek_token();
    let mut field = None;
    if matches!(&next.token, Token::Word(word) if word.keyword != Keyword::COMMENT) {
        let written = parser.parse_data_type()?;
        let mut typed = Field::new(&name, convert(&written).map_err(|problem| problem.at(next.span.start))?, true);
        match written {
            ast::DataType::Varchar(Some(length)) => {
                typed.set_metadata([(types::MAX_LENGTH.to_owned(), length.to_string())])
            }
            ast::DataType::Char(_) | ast::DataType::Character(_) => {
                return Err(Problem::unsupported("a CHAR column, which Spark pads with spaces,").at(next.span.start));
            }
            _ => {}
        }
        field = Some(typed);
    }
    // Spark does not enforce this on files either.
    let _ = parser.parse_keywords(&[Keyword::NOT, Keyword::NULL]);
    if parser.parse_keyword(Keyword::COMMENT) {
        parser.parse_literal_string()?;
    }
    Ok((name, field))
}

/// Columns written as `a INT, b STRING`.
fn parse_schema(text: &str) -> Result<Fields> {
    let parser = &mut grammar::parser(text, Location::new(0, 1))?;
    let mut fields = Vec::new();
    while fields.is_empty() || parser.consume_token(&Token::Comma) {
        let (name, field) = column(parser)?;
        fields.push(field.ok_or_else(|| Problem::new(format_args!("the column {name} has no type")))?);
    }
    parser.expect_token(&Token::EOF)?;
    Ok(fields.into())
}

/// A type, or a struct written as its columns.
pub fn parse_type(text: &str) -> Result<DataType> {
    let parser = &mut grammar::parser(text, Location::new(0, 1))?;
    match parser.parse_data_type() {
        Ok(written) if parser.consume_token(&Token::EOF) => convert(&written),
        _ => Ok(types::structure(
            parse_schema(text)?.iter().map(|field| (field.name().clone(), field.data_type().clone())),
        )),
    }
}
