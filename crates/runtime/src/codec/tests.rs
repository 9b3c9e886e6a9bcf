use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use serde::Deserialize;
use serde_json::json;

use super::*;

#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    let bytes = encode(&value).unwrap();
    assert_eq!(decode::<T>(&bytes).unwrap(), value);
    for length in 0..bytes.len() {
        assert!(decode::<T>(&bytes[..length]).is_err(), "{value:?} cut to {length} bytes");
    }
}

#[test]
fn numbers_round_trip_at_every_boundary() {
    for bits in 0..127 {
        for n in [(1i128 << bits) - 1, 1 << bits, -(1 << bits), -(1 << bits) - 1] {
            round_trip((n, n as u128, n as i64, n as u64, n as i32, n as u16, n as i8));
        }
    }
    round_trip((f64::INFINITY, f32::MIN_POSITIVE, 0.1f32, 0.1f64, 'é', true, false));
}

#[test]
fn text_and_bytes_round_trip_at_every_length() {
    for length in 0..300 {
        round_trip(("x".repeat(length), bytes::Bytes::from(vec![tag::END; length]), vec![tag::END; length]));
    }
}

#[test]
fn a_vector_of_bytes_is_as_compact_as_bytes_and_still_a_sequence() {
    let all: Vec<u8> = (0..=255).collect();
    let bytes = encode(&all).unwrap();
    assert_eq!(bytes.len(), encode(&bytes::Bytes::from(all.clone())).unwrap().len());
    assert_eq!(decode::<serde_json::Value>(&bytes).unwrap(), json!(all));
    assert!(decode::<[u8; 3]>(&bytes).is_err());
    round_trip((Some(all.clone()), std::collections::VecDeque::from(all), [0u8, 127, 128, 255], vec![-1i8, 1]));
}

#[test]
fn nested_options_stay_apart() {
    round_trip(vec![None, Some(None), Some(Some(None)), Some(Some(Some(0u8)))]);
    round_trip(vec![None, Some(())]);
    round_trip(vec![None, Some(json!(null))]);
}

#[test]
fn what_needs_a_self_describing_format_round_trips() {
    #[derive(Serialize, Deserialize, PartialEq, Debug, Clone)]
    enum Plain {
        Unit,
        Newtype(Option<u8>),
        Tuple(u8, String),
        Struct { a: u8 },
    }
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    #[serde(untagged)]
    enum Untagged {
        Address(std::net::IpAddr),
        Number(i64),
        Plain(Vec<Plain>),
    }
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    #[serde(tag = "kind")]
    enum Internal {
        Click { at: (f64, f64) },
    }
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Record {
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        event: Internal,
        #[serde(flatten)]
        rest: HashMap<String, Untagged>,
    }
    let plain = vec![Plain::Unit, Plain::Newtype(None), Plain::Tuple(1, "b".into()), Plain::Struct { a: 2 }];
    round_trip(plain.clone());
    let rest = [Untagged::Address([10, 0, 0, 1].into()), Untagged::Number(-3), Untagged::Plain(plain)];
    let rest = ["a", "b", "c"].map(String::from).into_iter().zip(rest).collect();
    round_trip(Record { note: None, event: Internal::Click { at: (1.0, 2.5) }, rest });
    round_trip(json!({"a": [1, -2, 3.5, null, {"b": "c"}], "d": u64::MAX}));
    round_trip(BTreeMap::from([((1u8, 2u8), "a key that JSON cannot hold".to_owned())]));
}

#[test]
fn a_failure_names_the_type() {
    let error = decode::<(u8, u8)>(&encode(&(1, 2, 3)).unwrap()).unwrap_err().to_string();
    assert_eq!(error, "cannot decode a value of type (u8, u8): it has more members than its type reads");
}

#[test]
fn weight_follows_memory_and_not_encoded_size() {
    assert_eq!(weigh(&(1u64, 2u64)), 16);
    assert!((8_000..8_100).contains(&weigh(&vec![0u64; 1000])));
    assert!((32_000..48_000).contains(&weigh(&vec!["a".to_owned(); 1000])));
}
