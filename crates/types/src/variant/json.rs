//! Variants from and to JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parquet_variant::Uuid;
use recursive::recursive;

use super::{Variant, trimmed};
use crate::json::{Json, Node, push_quoted};
use crate::time::Zone;
use crate::{Result, SparkType, Value, decimal, refuse, size_limit, text};

impl<'a> Variant<'a> {
    /// Fails if an object has a key twice, or a string has half of a surrogate pair.
    #[recursive]
    pub fn from_json(json: Json<'a>) -> Result<Self> {
        Ok(match json.node() {
            Node::Null => Self::Null,
            Node::Bool(value) => Self::Scalar(value.into(), SparkType::Boolean),
            Node::Number(digits) => number(digits),
            Node::Text(_) => Self::Scalar(whole(json)?.into(), SparkType::String),
            Node::Array => Self::Array(json.items().map(Self::from_json).collect::<Result<_>>()?),
            Node::Object => {
                let members = json.entries().map(|(key, value)| Ok((whole(key)?, Self::from_json(value)?)));
                Self::object(members.collect::<Result<_>>()?)?
            }
        })
    }

    /// As JSON, with its timestamps in a zone.
    pub fn to_json(&self, zone: Zone) -> Result<String> {
        let mut text = String::new();
        self.write_json(zone, &mut text).map(|()| text)
    }

    #[recursive]
    fn write_json(&self, zone: Zone, out: &mut String) -> Result<()> {
        // The encoding has each key once, and the text has it for each object.
        size_limit::check("VARIANT", out.len())?;
        match self {
            Self::Null => out.push_str("null"),
            Self::Scalar(value, ty) => write_scalar(value, ty, zone, out)?,
            &Self::Uuid(bytes) => push_quoted(&Uuid::from_bytes(bytes).to_string(), out),
            Self::Array(items) => {
                out.push('[');
                for (at, item) in items.iter().enumerate() {
                    out.extend((at > 0).then_some(','));
                    item.write_json(zone, out)?;
                }
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (at, (key, value)) in members.iter().enumerate() {
                    out.extend((at > 0).then_some(','));
                    push_quoted(key, out);
                    out.push(':');
                    value.write_json(zone, out)?;
                }
                out.push('}');
            }
        }
        Ok(())
    }
}

fn whole(string: Json<'_>) -> Result<Cow<'_, str>> {
    if string.is_broken() {
        refuse!("a string has half of a surrogate pair");
    }
    Ok(string.as_str().into())
}

/// A number with no exponent keeps its digits, if a decimal can hold them.
fn number(digits: &str) -> Variant<'static> {
    if let Ok(integer) = digits.parse::<i64>() {
        return Variant::Scalar(integer.into(), SparkType::BigInt);
    }
    if !digits.contains(['e', 'E'])
        && let Some(ty) = decimal::type_of(digits)
        && let Some(unscaled) = decimal::parse(digits, ty.scale())
    {
        return Variant::Scalar(Value::Decimal(unscaled), ty);
    }
    Variant::Scalar(text::parse_float(digits, &SparkType::Double).unwrap_or(f64::NAN).into(), SparkType::Double)
}

fn write_scalar(value: &Value<'_>, ty: &SparkType, zone: Zone, out: &mut String) -> Result<()> {
    match (value, ty) {
        (Value::Bytes(bytes), _) => push_quoted(&STANDARD.encode(bytes), out),
        (&Value::Int(instant), SparkType::Timestamp) => {
            let offset = zone.offset(instant)?;
            let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
            let clock = text::show(value, ty, zone)?;
            push_quoted(&format!("{clock}{sign}{:02}:{:02}", minutes / 60, minutes % 60), out);
        }
        (Value::Decimal(_), _) => {
            let (value, ty) = trimmed(value, ty);
            out.push_str(&text::show(&value, &ty, zone)?);
        }
        (Value::Float(x), _) if !x.is_finite() => push_quoted(&text::show(value, ty, zone)?, out),
        _ if ty.is_string() || ty.is_datetime() => push_quoted(&text::show(value, ty, zone)?, out),
        _ => out.push_str(&text::show(value, ty, zone)?),
    }
    Ok(())
}
