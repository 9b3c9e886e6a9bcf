//! The type that a document suggests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::decoder::Parts;
use super::{Decoder, Json, Node};
use crate::formats::TimeFormats;
use crate::inference::merge;
use crate::options::{OptionList, flag, option_list};
use crate::{SparkType, decimal};

/// The options that decide which types are found.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Inference {
    primitives_as_strings: bool,
    prefers_decimals: bool,
    finds_timestamps: bool,
    /// `dropFieldIfAllNull`.
    pub drops_null_fields: bool,
}

impl Inference {
    pub(super) const OPTIONS: OptionList<Self> = option_list! {
        "primitivesAsString": primitives_as_strings = |text| flag(text)?;
        "prefersDecimal": prefers_decimals = |text| flag(text)?;
        "inferTimestamp": finds_timestamps = |text| flag(text)?;
        "dropFieldIfAllNull": drops_null_fields = |text| flag(text)?;
    };

    /// A document's type, which has yet to be [settled](crate::inference::settled).
    pub fn type_of(self, json: Json<'_>, times: &TimeFormats) -> SparkType {
        match json.node() {
            Node::Null | Node::Text("") => SparkType::Void,
            Node::Text(text)
                if self.prefers_decimals
                    && let Some(ty) = decimal::type_of(&text.replace(',', "")) =>
            {
                ty
            }
            Node::Text(text) if self.finds_timestamps && times.fits(text, &SparkType::Timestamp) => {
                SparkType::Timestamp
            }
            Node::Text(_) => SparkType::String,
            Node::Array => {
                let element =
                    json.items().fold(SparkType::Void, |known, item| merge(&known, &self.type_of(item, times)));
                SparkType::array(element, true)
            }
            Node::Object => {
                let fields = json.entries().map(|(key, value)| (key.as_str(), self.type_of(value, times)));
                SparkType::structure(fields.collect::<BTreeMap<_, _>>())
            }
            _ if self.primitives_as_strings => SparkType::String,
            Node::Bool(_) => SparkType::Boolean,
            Node::Number(digits) if digits.parse::<i64>().is_ok() => SparkType::BigInt,
            Node::Number(digits) if self.prefers_decimals || super::is_whole(digits) => {
                decimal::type_of(digits).unwrap_or(SparkType::Double)
            }
            Node::Number(_) => SparkType::Double,
        }
    }

    /// Whether a type that was found earlier is sure to stay as it is when it is merged with that of a document. Nearly
    /// all the records of a file are such, and no type need be built for them.
    pub fn is_covered(self, json: Json<'_>, known: &Decoder, times: &TimeFormats) -> bool {
        match &known.parts {
            _ if matches!(known.ty, SparkType::String) => true,
            Parts::Array(element) if json.is_array() => json.items().all(|item| self.is_covered(item, element, times)),
            Parts::Struct(members, fields) if json.is_object() => {
                let mut guess = 0;
                json.entries().all(|(key, value)| {
                    let Some(at) = members.position(key.as_bytes(), guess) else { return false };
                    guess = at + 1;
                    matches!(fields[at].ty, SparkType::String) || self.is_covered(value, &fields[at], times)
                })
            }
            _ if json.is_array() || json.is_object() => false,
            _ => match (self.type_of(json, times), &known.ty) {
                (SparkType::Void, _) | (SparkType::BigInt, SparkType::BigInt | SparkType::Double) => true,
                (found, known) => found == *known,
            },
        }
    }
}
