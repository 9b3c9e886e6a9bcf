//! The end of an ORC file, which lists its types and its stripes.
//!
//! The library drops the calendar and the attributes of types, and follows a damaged tree of types until the stack
//! overflows. So the footer is parsed and checked here, and the library is given one that has only what it needs.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use firesteel_storage::files::FileInfo;
use firesteel_types::refuse;
use orc_prost::Message;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CalendarKind, CompressionKind, Footer, Metadata, PostScript, Type};
use orc_rust::reader::metadata::{FileMetadata, read_metadata};

use super::{damaged, guarded};
use crate::Result;
use crate::files::limits::mebibytes;
use crate::files::parquet::FileBytes;

/// How much of a file's end is read in the hope that it holds the whole footer.
const LIKELY_BYTES: u64 = 256 << 10;
/// A chunk of a compressed stream has 23 bits for its size.
const MAX_CHUNK_BYTES: usize = (1 << 23) - 1;
const MAX_DEPTH: usize = 48;

pub struct Tail {
    pub file: FileInfo,
    pub postscript: PostScript,
    pub footer: Footer,
    /// The types and the stripes, in the library's terms.
    pub library: FileMetadata,
    bytes: FileBytes,
    /// Where the statistics of the stripes are.
    statistics: Range<u64>,
    /// The most for a footer, before or after it is decompressed.
    pub max_footer_bytes: usize,
}

impl Tail {
    pub fn read(file: &FileInfo, max_footer_bytes: usize) -> Result<Self> {
        let likely = file.bytes.saturating_sub(LIKELY_BYTES)..file.bytes;
        let bytes = FileBytes::new(file, std::iter::once(likely), LIKELY_BYTES as usize);
        let not_orc = || damaged(file, "it does not end as such a file does");
        let before = |end: u64, length: u64| end.checked_sub(length).map(|start| start..end).ok_or_else(not_orc);

        let last = before(file.bytes, 1)?;
        let postscript_place = before(last.start, bytes.read(last)?[0].into())?;
        let postscript = PostScript::decode(bytes.read(postscript_place.clone())?).map_err(|_| not_orc())?;
        let is_sound = postscript.magic.as_ref().is_none_or(|magic| magic == "ORC")
            && postscript.footer_length() > 0
            && postscript.compression_block_size() <= MAX_CHUNK_BYTES as u64;
        if !is_sound {
            return Err(not_orc());
        }
        if postscript.compression.is_some_and(|kind| CompressionKind::try_from(kind).is_err()) {
            refuse!(Unsupported, "{} is compressed with Brotli or a newer codec, which is not supported", file.path);
        }
        let footer_place = before(postscript_place.start, postscript.footer_length())?;
        let statistics = before(footer_place.start, postscript.metadata_length())?;

        // The library tells how to decompress only with a footer in hand.
        let root = Type { kind: Some(Kind::Struct.into()), ..Type::default() };
        let empty = for_library(file, &postscript, &Footer { types: vec![root], ..Footer::default() })?;
        let footer = parse(file, &bytes, footer_place, empty.compression(), max_footer_bytes)?;
        check(file, &footer, statistics.start)?;
        let library = for_library(file, &postscript, &footer)?;
        Ok(Self { file: file.clone(), postscript, footer, library, bytes, statistics, max_footer_bytes })
    }

    /// The struct of all the columns.
    pub fn root(&self) -> &Type {
        &self.footer.types[0]
    }

    /// Only the Java library, which Spark and Hive use, writes the Julian calendar without saying so. Spark assumes it
    /// of every writer, and so moves the old dates of pyarrow's and Trino's files by some days.
    pub fn is_julian(&self) -> bool {
        const JAVA_WRITER: u32 = 0;
        match self.footer.calendar() {
            CalendarKind::UnknownCalendar => self.footer.writer() == JAVA_WRITER,
            named => named == CalendarKind::JulianGregorian,
        }
    }

    /// The statistics of the stripes, unless they are too large to be worth it.
    pub fn statistics(&self) -> Result<Option<Metadata>> {
        let is_small = self.statistics.end - self.statistics.start <= self.max_footer_bytes as u64 / 16;
        is_small.then(|| self.parse(self.statistics.clone())).transpose()
    }

    pub fn parse<M: Message + Default>(&self, place: Range<u64>) -> Result<M> {
        parse(&self.file, &self.bytes, place, self.library.compression(), self.max_footer_bytes)
    }
}

fn parse<M: Message + Default>(
    file: &FileInfo,
    bytes: &FileBytes,
    place: Range<u64>,
    compression: Option<Compression>,
    max_bytes: usize,
) -> Result<M> {
    let mut plain = Vec::new();
    let is_small = place.end - place.start <= max_bytes as u64;
    if is_small {
        let stored = bytes.read(place)?;
        guarded(file, || {
            Decompressor::new(stored, compression, Vec::new()).take(max_bytes as u64 + 1).read_to_end(&mut plain)
        })?;
    }
    if !is_small || plain.len() > max_bytes {
        refuse!(
            LimitExceeded,
            "a footer of {} is larger than {}; give the executors more memory for each core",
            file.path,
            mebibytes(max_bytes)
        );
    }
    M::decode(&plain[..]).map_err(|why| damaged(file, why))
}

/// `data_end` is where the stripes must have ended.
fn check(file: &FileInfo, footer: &Footer, data_end: u64) -> Result<()> {
    if footer.encryption.is_some() {
        refuse!(Unsupported, "{} has encrypted columns, which is not supported", file.path);
    }
    if after_tree(&footer.types, 0, 0) != Some(footer.types.len()) {
        return Err(damaged(file, format_args!("its types are not a tree of at most {MAX_DEPTH} levels")));
    }
    if footer.types[0].kind() != Kind::Struct {
        refuse!(Unsupported, "the rows of {} are not structs, so it has no columns", file.path);
    }
    let mut end = 0;
    let mut rows = 0_u64;
    for stripe in &footer.stripes {
        let lengths = [stripe.index_length(), stripe.data_length(), stripe.footer_length()];
        let is_in_order = stripe.offset() >= end;
        end = lengths.into_iter().fold(stripe.offset(), u64::saturating_add);
        rows = rows.saturating_add(stripe.number_of_rows());
        if !is_in_order || end > data_end {
            return Err(damaged(file, "its stripes overlap, or pass its end"));
        }
    }
    if rows != footer.number_of_rows() {
        return Err(damaged(file, "its count of rows is not that of its stripes"));
    }
    Ok(())
}

/// The number after those of a type and all that is inside it. Types are numbered in pre-order.
pub fn after_tree(types: &[Type], id: usize, depth: usize) -> Option<usize> {
    let ty = types.get(id).filter(|_| depth < MAX_DEPTH)?;
    let children = match Kind::try_from(ty.kind.unwrap_or_default()) {
        Ok(Kind::Struct) => ty.field_names.len(),
        Ok(Kind::List) => 1,
        Ok(Kind::Map) => 2,
        Ok(Kind::Union) => ty.subtypes.len(),
        _ => 0,
    };
    let after_child =
        |next: usize, &child: &u32| after_tree(types, Some(next).filter(|&next| next == child as usize)?, depth + 1);
    ty.subtypes.iter().try_fold(id + 1, after_child).filter(|_| children == ty.subtypes.len())
}

/// A message as a file with this postscript may store it, in chunks that are marked as not compressed.
pub fn as_stored(message: &impl Message, postscript: &PostScript) -> Vec<u8> {
    let plain = message.encode_to_vec();
    if postscript.compression() == CompressionKind::None {
        return plain;
    }
    let mut stored = Vec::new();
    for chunk in plain.chunks(MAX_CHUNK_BYTES) {
        stored.extend(&(chunk.len() << 1 | 1).to_le_bytes()[..3]);
        stored.extend(chunk);
    }
    stored
}

fn for_library(file: &FileInfo, postscript: &PostScript, footer: &Footer) -> Result<FileMetadata> {
    let needed = Footer { types: footer.types.clone(), stripes: footer.stripes.clone(), ..Footer::default() };
    let mut tail = as_stored(&needed, postscript);
    let postscript = PostScript {
        footer_length: Some(tail.len() as u64),
        metadata_length: Some(0),
        compression: postscript.compression,
        compression_block_size: postscript.compression_block_size,
        ..PostScript::default()
    };
    tail.extend(postscript.encode_to_vec());
    tail.push(postscript.encoded_len() as u8);
    guarded(file, || read_metadata(&mut Bytes::from(tail)))
}
