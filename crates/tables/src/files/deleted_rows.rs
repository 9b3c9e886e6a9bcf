//! The rows that a scan leaves out of a file, by their positions. Delta calls these deletion vectors.

use std::io::Read;

use bytes::Bytes;
use firesteel_storage::files::{FileInfo, file_system};
use firesteel_types::{error, refuse};
use roaring::{RoaringBitmap, RoaringTreemap};
use serde::{Deserialize, Serialize};

use crate::Result;

/// How a vector starts, before its bitmap.
const MAGIC: [u8; 4] = 1_681_511_377_u32.to_le_bytes();

/// Some of a file's rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum DeletedRows {
    /// A vector's bytes.
    Inline(Bytes),
    /// A vector in a file, where it stands between its size and its checksum.
    Stored { path: String, offset: u64, bytes: u32 },
}

impl DeletedRows {
    pub fn of(positions: RoaringBitmap) -> Result<Self> {
        let mut bytes = MAGIC.to_vec();
        RoaringTreemap::from_bitmaps([(0, positions)]).serialize_into(&mut bytes)?;
        Ok(Self::Inline(bytes.into()))
    }

    /// The positions that are in any of these.
    pub fn union(all: &[Self]) -> Result<RoaringBitmap> {
        all.iter().try_fold(RoaringBitmap::new(), |union, rows| Ok(union | rows.read()?))
    }

    fn read(&self) -> Result<RoaringBitmap> {
        match self {
            Self::Inline(vector) => decode(vector, "the table's log"),
            Self::Stored { path, offset, bytes } => {
                let end = offset.saturating_add(u64::from(*bytes) + 8);
                let file = FileInfo { path: path.clone(), bytes: end, version: None, modified_millis: 0 };
                let mut framed = Vec::new();
                file_system(path)?.open(&file, *offset, end)?.take(end - offset).read_to_end(&mut framed)?;
                let vector = framed.strip_prefix(&bytes.to_be_bytes()).and_then(<[u8]>::split_last_chunk);
                match vector {
                    Some((vector, checksum)) if crc32fast::hash(vector) == u32::from_be_bytes(*checksum) => {
                        decode(vector, path)
                    }
                    _ => refuse!(
                        FailedReadFile,
                        "a deletion vector in {path} is damaged: its size or its checksum is wrong"
                    ),
                }
            }
        }
    }
}

fn decode(vector: &[u8], place: &str) -> Result<RoaringBitmap> {
    let Some(bitmap) = vector.strip_prefix(&MAGIC) else {
        refuse!(FailedReadFile, "a deletion vector in {place} is in a format that is not known")
    };
    let positions = RoaringTreemap::deserialize_from(bitmap)
        .map_err(|cause| error!(FailedReadFile, "a deletion vector in {place} is damaged: {cause}"))?;
    if positions.max().is_some_and(|last| last > u32::MAX.into()) {
        refuse!(LimitExceeded, "a deletion vector in {place} is for a file of more than {} rows", u32::MAX);
    }
    Ok(positions.bitmaps().next().map(|(_, low)| low.clone()).unwrap_or_default())
}
