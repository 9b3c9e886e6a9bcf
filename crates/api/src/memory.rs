//! An amount of memory, in the units on which Kubernetes and people agree.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const UNITS: [(&str, u64); 3] = [("Ti", 1 << 20), ("Gi", 1 << 10), ("Mi", 1)];
const RULE: &str = r"self.matches('^[0-9]{1,6}([.][0-9]{1,3})?(Mi|Gi|Ti)$') && self.matches('[1-9]')";
const EXPECTED: &str = "must be a number above zero followed by Mi, Gi or Ti";

/// A whole number of mebibytes, written as `512Mi` or `1.5Gi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Memory {
    mebibytes: u64,
}

impl Memory {
    pub(crate) const GIB: Self = Self { mebibytes: 1024 };

    /// The amount.
    pub fn mebibytes(self) -> u64 {
        self.mebibytes
    }

    /// The amount as Spark writes it, such as `512m`.
    pub(crate) fn to_spark(self) -> String {
        format!("{}m", self.mebibytes)
    }

    /// Accepts exactly what [`RULE`] accepts.
    fn parse(text: &str) -> Option<Self> {
        let (number, scale) = UNITS.iter().find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)))?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        let digits = |part: &str, most| (1..=most).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
        if !digits(whole, 6) || !digits(fraction, 3) {
            return None;
        }
        let thousandths: u64 = format!("{whole}{fraction:0<3}").parse().ok()?;
        (thousandths > 0).then(|| Self { mebibytes: (thousandths * scale).div_ceil(1000) })
    }

    /// What someone who wrote `512m` or `2GB` meant.
    fn respell(text: &str) -> Option<String> {
        let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
        let initial = unit.chars().next()?.to_ascii_uppercase();
        Some(format!("{}{initial}i", number.trim())).filter(|guess| Self::parse(guess).is_some())
    }
}

impl FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| match Self::respell(text) {
            Some(meant) => format!("{EXPECTED}: write {meant}, not {text}"),
            None => format!("{EXPECTED}, such as 512Mi, not {text:?}"),
        })
    }
}

impl TryFrom<String> for Memory {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Memory> for String {
    fn from(memory: Memory) -> Self {
        memory.to_string()
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, scale) =
            UNITS.into_iter().find(|(_, scale)| self.mebibytes.is_multiple_of(*scale)).unwrap_or(("Mi", 1));
        write!(f, "{}{unit}", self.mebibytes / scale)
    }
}

impl JsonSchema for Memory {
    fn schema_name() -> Cow<'static, str> {
        "Memory".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let message = format!("{EXPECTED}: write 512Mi, not 512m, which to Kubernetes is half a byte");
        let rules = serde_json::json!([{"rule": RULE, "message": message}]);
        json_schema!({"type": "string", "maxLength": 32, "x-kubernetes-validations": rules})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_written_for_kubernetes_and_for_spark() {
        for (text, kubernetes, spark) in [
            ("512Mi", "512Mi", "512m"),
            ("2048Mi", "2Gi", "2048m"),
            ("1.5Gi", "1536Mi", "1536m"),
            ("0.1Gi", "103Mi", "103m"),
            ("1Ti", "1Ti", "1048576m"),
        ] {
            let memory: Memory = text.parse().unwrap();
            assert_eq!((memory.to_string().as_str(), memory.to_spark().as_str()), (kubernetes, spark));
        }
    }

    #[test]
    fn jvm_units_point_to_the_right_spelling() {
        for (text, meant) in [("512m", "write 512Mi"), ("2g", "write 2Gi"), ("4 GB", "write 4Gi")] {
            assert!(text.parse::<Memory>().unwrap_err().contains(meant), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "Mi", "0Mi", "0.0Gi", "-1Gi", "+1Gi", "1.Gi", ".5Gi", "512", "1Ki", "9999999Ti", "１Gi"] {
            assert!(text.parse::<Memory>().is_err(), "{text}");
        }
    }
}
