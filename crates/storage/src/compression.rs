//! Compressed files, which are known by the ends of their names.

use std::io::{self, BufRead, BufReader};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Formats that Spark or a user might hand us, and that would otherwise be read as garbage.
const UNSUPPORTED: [&str; 8] = ["bz2", "snappy", "lz4", "lzo", "deflate", "xz", "zip", "br"];

/// How a text file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Compression {
    /// gzip, in files named `.gz`.
    Gzip,
    /// Zstandard, in files named `.zst`.
    Zstd,
}

pub(crate) fn of(path: &str) -> Result<Option<Compression>> {
    match path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "gz" | "gzip" => Ok(Some(Compression::Gzip)),
        "zst" | "zstd" => Ok(Some(Compression::Zstd)),
        other if UNSUPPORTED.contains(&other) => {
            Err(Error::Refused(format!("cannot read {path}: only gzip and zstd compression are supported")))
        }
        _ => Ok(None),
    }
}

pub(crate) fn decompress(compression: Compression, stored: Box<dyn BufRead>) -> io::Result<Box<dyn BufRead>> {
    const BUFFER_BYTES: usize = 64 << 10;
    Ok(match compression {
        Compression::Gzip => {
            Box::new(BufReader::with_capacity(BUFFER_BYTES, flate2::bufread::MultiGzDecoder::new(stored)))
        }
        Compression::Zstd => Box::new(BufReader::with_capacity(BUFFER_BYTES, zstd::Decoder::with_buffer(stored)?)),
    })
}
