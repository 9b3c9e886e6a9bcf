//! Decodes just the selected rows of a column that is not nested, from plain and dictionary pages.
//!
//! Arrow's reader must know all of its rows before it starts, and decodes scattered ones by decoding them all. Here a
//! page is decompressed only if it has a selected row, and a filter can look at dictionary keys in place of values.
//! Whatever is unusual or corrupt is [`Failure::Irregular`], and is left for Arrow's reader to read or to report.

mod hybrid;
mod page;
mod values;

use std::ops::Range;
use std::rc::Rc;

use datafusion::arrow::array::{ArrayRef, BooleanBufferBuilder};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::datatypes::DataType;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::decoder::Failure;
use super::meter::MeteredPages;
use super::selection::{Selection, picked};
use page::DataPage;
pub use values::{Entries, Format};
use values::{Picks, Piece};

/// A key or a position from this one up stands for a NULL. A page has fewer values.
const NULL: u32 = 1 << 31;

/// The format of a chunk that can be read here, which Arrow's reader would give as `ty`.
pub fn format_of(chunk: &ColumnChunkMetaData, ty: &DataType) -> Option<Format> {
    let is_for_other_values = |encoding| {
        use Encoding::{BYTE_STREAM_SPLIT, DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY};
        matches!(encoding, BYTE_STREAM_SPLIT | DELTA_BINARY_PACKED | DELTA_BYTE_ARRAY | DELTA_LENGTH_BYTE_ARRAY)
    };
    let column = chunk.column_descr();
    let is_flat = column.max_rep_level() == 0 && column.max_def_level() <= 1;
    Format::of(column, ty).filter(|_| is_flat && !chunk.encodings().any(is_for_other_values))
}

pub struct FlatColumn {
    pages: MeteredPages,
    column: ColumnDescPtr,
    format: Rc<Format>,
    dictionary: Option<Rc<Entries>>,
    page: Option<DataPage>,
    /// The rows of the last page that was read or skipped.
    page_rows: Range<usize>,
}

impl FlatColumn {
    pub fn new(pages: MeteredPages, column: ColumnDescPtr, format: Format) -> Self {
        Self { pages, column, format: Rc::new(format), dictionary: None, page: None, page_rows: 0..0 }
    }

    /// Goes on to the page that has a row.
    fn seek(&mut self, row: usize) -> Result<(), Failure> {
        while row >= self.page_rows.end {
            self.page = None;
            let start = self.page_rows.end;
            let next = if row > start { self.pages.peek_next_page()? } else { None };
            if let Some(rows) = next.and_then(|next| next.num_levels).filter(|&rows| rows <= row - start) {
                self.pages.skip_next_page()?;
                self.page_rows = start..start + rows;
                continue;
            }
            match self.pages.get_next_page()?.ok_or(Failure::Irregular)? {
                Page::DictionaryPage { buf, num_values, encoding, .. } => {
                    let entries = Entries::new(buf, num_values as usize, &self.format);
                    let is_plain = matches!(encoding, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY);
                    if !is_plain || entries.count != num_values as usize || self.dictionary.is_some() {
                        return Err(Failure::Irregular);
                    }
                    self.dictionary = Some(Rc::new(entries));
                }
                page => {
                    self.page = DataPage::new(&page, &self.column, &self.format, self.dictionary.as_ref());
                    self.page_rows = start..start + page.num_values() as usize;
                }
            }
        }
        Ok(())
    }

    /// The rows that the pages' headers count in all, or `None` if no page was read. If those are not the row group's,
    /// then some header is damaged, and values may have been given to the wrong rows.
    pub fn count_rows(mut self) -> Result<Option<usize>, ParquetError> {
        let mut rows = self.page_rows.end;
        while rows > 0
            && let Some(next) = self.pages.peek_next_page()?
        {
            rows = rows.saturating_add(next.num_levels.unwrap_or(0));
            self.pages.skip_next_page()?;
        }
        Ok((rows > 0).then_some(rows))
    }

    /// The selected rows, which come after all those that were read before.
    pub fn read(&mut self, selection: &Selection) -> Result<Encoded, Failure> {
        let Selection { span, offsets } = selection;
        let mut encoded =
            Encoded { format: Rc::clone(&self.format), pieces: Vec::new(), may_have_nulls: false, has_only_keys: true };
        let mut done = 0;
        while done < selection.count() {
            let first = span.start + offsets.as_ref().map_or(done, |offsets| offsets[done] as usize);
            self.seek(first)?;
            let Range { start, end } = self.page_rows;
            let rows = match offsets {
                None => Picks::Range(first - start..span.end.min(end) - start),
                Some(offsets) => {
                    let rest = &offsets[done..];
                    let in_page = &rest[..rest.partition_point(|&offset| span.start + (offset as usize) < end)];
                    let shift = span.start.wrapping_sub(start) as u32;
                    Picks::List(in_page.iter().map(|offset| offset.wrapping_add(shift)).collect())
                }
            };
            done += rows.count();
            let page = self.page.as_mut().ok_or(Failure::Irregular)?;
            let piece = page.read(rows).ok_or(Failure::Irregular)?;
            encoded.may_have_nulls |= page.may_have_nulls();
            encoded.has_only_keys &=
                self.dictionary.as_ref().is_some_and(|entries| Rc::ptr_eq(entries, &piece.entries));
            encoded.push(piece);
        }
        Ok(encoded)
    }
}

/// Some rows of a column, as positions in its dictionary or its pages.
pub struct Encoded {
    format: Rc<Format>,
    pieces: Vec<Piece>,
    may_have_nulls: bool,
    has_only_keys: bool,
}

impl Encoded {
    fn push(&mut self, piece: Piece) {
        match (self.pieces.last_mut(), &piece.picks) {
            (Some(Piece { entries, picks: Picks::List(keys) }), Picks::List(more))
                if Rc::ptr_eq(entries, &piece.entries) =>
            {
                keys.extend_from_slice(more);
            }
            _ => self.pieces.push(piece),
        }
    }

    /// The dictionary and each row's key, if all the rows have one. That of a NULL is beyond the dictionary's end.
    pub fn keys(&self) -> Option<(&Rc<Entries>, &[u32])> {
        match &self.pieces[..] {
            [Piece { entries, picks: Picks::List(keys) }] if self.has_only_keys => Some((entries, keys)),
            _ => None,
        }
    }

    /// Rows with other keys in the same dictionary.
    fn with_keys(&self, dictionary: &Rc<Entries>, keys: Vec<u32>, may_have_nulls: bool) -> Self {
        let pieces = vec![Piece { entries: Rc::clone(dictionary), picks: Picks::List(keys) }];
        Self { format: Rc::clone(&self.format), pieces, may_have_nulls, has_only_keys: true }
    }

    /// The rows at some positions, if there are [`keys`](Self::keys).
    pub fn narrowed(&self, kept: &[u32]) -> Option<Self> {
        let (dictionary, keys) = self.keys()?;
        Some(self.with_keys(dictionary, picked(keys, kept), self.may_have_nulls))
    }

    /// A range of the dictionary's entries, if there are [`keys`](Self::keys). The one after the last is a NULL.
    pub fn entries(&self, range: Range<usize>) -> Option<Self> {
        let (dictionary, _) = self.keys()?;
        let keys = range.map(|key| if key < dictionary.count { key as u32 } else { NULL }).collect();
        Some(self.with_keys(dictionary, keys, true))
    }

    fn nulls(&self) -> Option<NullBuffer> {
        let mut valid = BooleanBufferBuilder::new(0);
        for piece in &self.pieces {
            match &piece.picks {
                Picks::Range(range) => valid.append_n(range.len(), true),
                Picks::List(list) => {
                    valid.append_buffer(&BooleanBuffer::collect_bool(list.len(), |at| list[at] < NULL));
                }
            }
        }
        Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0)
    }

    pub fn to_array(&self) -> Result<ArrayRef, Failure> {
        let nulls = if self.may_have_nulls { self.nulls() } else { None };
        self.format.build(&self.pieces, nulls).ok_or(Failure::Irregular)
    }
}
