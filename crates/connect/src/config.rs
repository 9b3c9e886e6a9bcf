//! `spark.conf`.

use firesteel_plan::Command;
use firesteel_sql::{Request, Session, default_setting};

use crate::failure::{Failure, Result, required};
use crate::proto::KeyValue;
use crate::proto::config_request::operation::OpType;

pub fn run(operation: OpType, session: &Session) -> Result<Vec<KeyValue>> {
    let given = session.settings();
    let pair = |key: String, otherwise: Option<String>| KeyValue { value: given.get(&key).cloned().or(otherwise), key };
    let or_default = |key: String| {
        let default = default_setting(&key).map(str::to_owned);
        pair(key, default)
    };
    Ok(match operation {
        OpType::Set(set) => {
            for KeyValue { key, value } in set.pairs {
                let value = required(value, "value for a setting")?;
                // A builder sends all its settings, and those that the driver was started with need no warning.
                if given.get(&key) != Some(&value) {
                    session.run_command(Command::Set(key, Some(value)), &Request::default()).map_err(invalid_value)?;
                }
            }
            Vec::new()
        }
        OpType::Unset(unset) => {
            for key in unset.keys {
                session.run_command(Command::Reset(Some(key)), &Request::default())?;
            }
            Vec::new()
        }
        OpType::Get(get) => get.keys.into_iter().map(or_default).map(found).collect::<Result<_>>()?,
        OpType::GetOption(get) => get.keys.into_iter().map(or_default).collect(),
        OpType::GetWithDefault(get) => get.pairs.into_iter().map(|asked| pair(asked.key, asked.value)).collect(),
        OpType::GetAll(get) => {
            let within = |(key, value): (&String, &String)| {
                Some(KeyValue { key: key.strip_prefix(get.prefix())?.to_owned(), value: Some(value.clone()) })
            };
            given.iter().filter_map(within).collect()
        }
        OpType::IsModifiable(asked) => {
            let is_modifiable = |key: &str| key.contains(".sql.") && default_setting(key).is_some();
            asked.keys.into_iter().map(|key| KeyValue { value: Some(is_modifiable(&key).to_string()), key }).collect()
        }
    })
}

fn found(pair: KeyValue) -> Result<KeyValue> {
    if pair.value.is_some() {
        return Ok(pair);
    }
    Err(Failure::of_class("SQL_CONF_NOT_FOUND", "42K0I", format_args!("the setting {} is not set", pair.key)))
}

fn invalid_value(error: firesteel_runtime::Error) -> Failure {
    match error.class() {
        Some(_) => error.into(),
        None => Failure::of_class("INVALID_CONF_VALUE.TYPE_MISMATCH", "22022", error),
    }
}
