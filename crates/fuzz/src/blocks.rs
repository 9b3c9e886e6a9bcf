//! Shuffle blocks, the records in them, and the index of a map output's backup. Each input is also tried with its
//! checksum made right, since a fuzzer would never find one.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use firesteel_runtime::codec;
use firesteel_storage::{backup, block};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::Target;

pub const BLOCK: Target = Target { name: "block", seeds: block_seeds, run: open_block };
pub const INDEX: Target = Target { name: "index", seeds: index_seeds, run: read_backup };

type Typed = (Option<Option<i128>>, char, f32, BTreeMap<String, Vec<u8>>, Result<u16, ()>);

fn seal(raw: &[u8]) -> Vec<u8> {
    block::Sealer::default().seal(raw).unwrap().to_vec()
}

fn block_seeds() -> Vec<Vec<u8>> {
    let typed: Typed = (Some(None), 'é', 0.5, [("key".into(), vec![1, 2])].into(), Ok(7));
    let loose = json!({"a": [1, -2, 3.5, null, true], "b": "ab".repeat(100)});
    [codec::encode(&typed), codec::encode(&loose)].map(|raw| seal(&raw.unwrap())).into()
}

fn open_block(input: &[u8]) -> bool {
    assert_eq!(block::open(&seal(input)).unwrap(), input);
    let checked = input.get(4..).unwrap_or_default();
    let mended = [&crc32fast::hash(checked).to_le_bytes(), checked].concat();
    assert!(mended == input || block::open(input).is_err(), "a wrong checksum was accepted");
    // Records are also read with no block around them, where they can be of any length.
    let is_records = |raw: &[u8]| codec::decode_all::<Value>(raw).is_ok() | codec::decode_all::<Typed>(raw).is_ok();
    is_records(input) | block::open(&mended).is_ok_and(|raw| is_records(&raw))
}

fn index_seeds() -> Vec<Vec<u8>> {
    let framed = |block: Vec<u8>| [&(block.len() as u32).to_le_bytes()[..], &block].concat();
    let blocks: Vec<u8> = block_seeds().into_iter().flat_map(framed).collect();
    vec![[&20u64.to_le_bytes()[..], &(20 + blocks.len() as u64).to_le_bytes(), &[0; 4], &blocks].concat()]
}

fn read_backup(input: &[u8]) -> bool {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    let mut mended = input.to_vec();
    if let Some(entry) = mended.first_chunk_mut::<20>() {
        entry[16..].fill(0);
        let checksum = crc32fast::hash(entry);
        entry[16..].copy_from_slice(&checksum.to_le_bytes());
    }
    std::fs::write(FILE.path(), mended).unwrap();
    let is_whole = |part| {
        let blocks = backup::read(FILE.path().to_str().unwrap(), part);
        blocks.is_ok_and(|mut blocks| blocks.all(|sealed| sealed.and_then(|sealed| block::open(&sealed)).is_ok()))
    };
    is_whole(0) | is_whole(1)
}
