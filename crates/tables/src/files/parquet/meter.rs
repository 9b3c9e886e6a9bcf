//! Looks at each page on its way to the decoder, and stops the decoder before it takes too much memory.
//!
//! A footer gives only averages, and for strings in a dictionary often not even those.

use std::io::{self, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::bytes::{Cursor, FileBytes};
use super::encodings::{self, PrefixLengths, Runs, Sections};

/// What the decoder of a column takes apart from its pages, and what a Zstandard context adds to that.
const DECODER_BYTES: usize = 8 << 10;
const ZSTD_BYTES: usize = 160 << 10;

/// Why the decoder was stopped.
#[derive(Clone, Copy)]
pub enum Excess {
    /// The batch could take this many bytes. Fewer rows would take less.
    Batch(usize),
    /// One row is too large.
    Row,
    /// The pages of these columns are too large to hold together.
    Pages,
}

/// What a decoder is asked to do, and the most bytes that it may take.
#[derive(Clone, Copy)]
pub struct Terms {
    pub batch_rows: usize,
    pub leaves: usize,
    pub batch_bytes: usize,
    pub row_bytes: usize,
    pub page_bytes: usize,
}

#[derive(Default)]
struct Usage {
    /// The bytes of all columns' dictionaries and current pages.
    held: usize,
    /// The most that a batch can take of all the current pages.
    current: usize,
    /// The most that the batch which is being decoded can take.
    batch: usize,
    /// The decoded size of the pages that lie wholly inside that batch.
    whole_pages: usize,
    batch_number: u64,
    excess: Option<Excess>,
}

/// The account of one decoder, which all of its columns share.
pub struct Meter {
    terms: Terms,
    usage: Mutex<Usage>,
}

impl Meter {
    pub fn new(terms: Terms) -> Arc<Self> {
        Arc::new(Self { terms, usage: Mutex::default() })
    }

    pub fn start_batch(&self) {
        let mut usage = self.usage.lock();
        usage.batch_number += 1;
        usage.batch = usage.current;
        usage.whole_pages = 0;
    }

    /// Why the decoder failed, if this stopped it.
    pub fn excess(&self) -> Option<Excess> {
        self.usage.lock().excess
    }

    fn stop(&self, excess: Excess) -> ParquetError {
        self.usage.lock().excess = Some(excess);
        ParquetError::General("it needs too much memory".into())
    }

    fn hold(&self, bytes: usize) -> Result<()> {
        let mut usage = self.usage.lock();
        usage.held += bytes;
        let fits = usage.held <= self.terms.page_bytes;
        drop(usage);
        if fits { Ok(()) } else { Err(self.stop(Excess::Pages)) }
    }

    /// Notes that a column has gone on from one data page to the next.
    fn turn(&self, old: &PageCost, new: &mut PageCost) -> Result<()> {
        let mut usage = self.usage.lock();
        new.batch_number = usage.batch_number;
        usage.held -= old.stored;
        usage.current = usage.current - old.decoded + new.decoded;
        usage.batch += new.decoded;
        // Of the other pages a batch copies no more than was held, which has its own limit.
        if old.batch_number == usage.batch_number {
            usage.batch += old.stored;
            usage.whole_pages += old.stored.max(old.decoded);
        }
        let excess = if self.terms.batch_rows == 1 {
            (usage.whole_pages.max(new.decoded) > self.terms.row_bytes).then_some(Excess::Row)
        } else {
            (usage.batch > self.terms.batch_bytes).then_some(Excess::Batch(usage.batch))
        };
        drop(usage);
        self.hold(new.stored)?;
        excess.map_or(Ok(()), |excess| Err(self.stop(excess)))
    }
}

#[derive(Default)]
struct PageCost {
    /// The page's uncompressed size.
    stored: usize,
    /// The most that one batch can take of the page, apart from the strings that are written out in it.
    decoded: usize,
    /// The batch during which it was read. The first has the number 1.
    batch_number: u64,
}

/// The pages of one column in one row group.
pub struct MeteredPages {
    pages: SerializedPageReader<PageBytes>,
    meter: Arc<Meter>,
    column: ColumnDescPtr,
    /// What each value or NULL takes in a batch, apart from the bytes of a string.
    width: usize,
    longest_entry: usize,
    /// The lengths of the dictionary's entries. They are kept only if single rows must be measured.
    entries: Vec<usize>,
    current: PageCost,
    /// The rows that are still to be skipped.
    skipping: usize,
}

impl MeteredPages {
    /// The reader will skip the rows before `first_row`, so the pages that it decodes only for that are not measured.
    pub fn new(
        bytes: &FileBytes,
        chunk: &ColumnChunkMetaData,
        width: usize,
        first_row: usize,
        meter: &Arc<Meter>,
    ) -> Result<Self> {
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        if start < 0 || chunk.compressed_size() < 0 {
            return Err(ParquetError::General("a column's place in the file is not valid".into()));
        }
        let is_zstd = matches!(chunk.compression(), Compression::ZSTD(_));
        meter.hold(DECODER_BYTES + if is_zstd { ZSTD_BYTES } else { 0 })?;
        let bytes = PageBytes { bytes: bytes.clone(), meter: Arc::clone(meter) };
        Ok(Self {
            // The count of rows is used only with an index of pages.
            pages: SerializedPageReader::new(Arc::new(bytes), chunk, 0, None)?,
            meter: Arc::clone(meter),
            column: chunk.column_descr_ptr(),
            width,
            longest_entry: 0,
            entries: Vec::new(),
            current: PageCost::default(),
            skipping: first_row,
        })
    }

    fn is_repeated(&self) -> bool {
        self.column.max_rep_level() > 0
    }

    fn measure_dictionary(&mut self, dictionary: &[u8]) -> Result<()> {
        if self.column.physical_type() == Type::BYTE_ARRAY {
            self.longest_entry = encodings::entry_lengths(dictionary).max().unwrap_or(0);
            if self.is_repeated() && self.meter.terms.batch_rows == 1 {
                self.entries = encodings::entry_lengths(dictionary).collect();
            }
        }
        self.meter.hold(dictionary.len())
    }

    fn measure(&mut self, page: &Page) -> Result<()> {
        let sections = Sections::of(page, &self.column).unwrap_or_default();
        let levels = page.num_values() as usize;
        if self.skipping > 0 {
            let rows = if self.is_repeated() { self.shape(&sections, levels).rows } else { levels };
            // A list's last row may go on in the next page, so the page that ends the skip is measured.
            let is_skipped = rows < self.skipping;
            self.skipping = self.skipping.saturating_sub(rows);
            if is_skipped {
                return Ok(());
            }
        }
        let decoded = self.most_for_a_batch(page, &sections);
        let mut cost = PageCost { stored: page.buffer().len(), decoded, batch_number: 0 };
        self.meter.turn(&self.current, &mut cost)?;
        self.current = cost;
        Ok(())
    }

    fn most_for_a_batch(&self, page: &Page, sections: &Sections<'_>) -> usize {
        let terms = self.meter.terms;
        let levels = page.num_values() as usize;
        let longest = match page.encoding() {
            Encoding::DELTA_BYTE_ARRAY => self.borrowed_lengths(page, sections).take(levels).max().unwrap_or(0),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => self.longest_entry,
            _ => 0,
        };
        // Sums of these stay far from overflowing.
        let size_of = |values: usize| values.saturating_mul(self.width + longest).min(1 << 40);
        if !self.is_repeated() {
            return size_of(levels.min(terms.batch_rows));
        }
        if size_of(levels) <= terms.batch_bytes / (4 * terms.leaves) {
            return size_of(levels);
        }
        let longest_row = self.shape(sections, levels).longest_row;
        let bound = size_of(levels.min(longest_row * terms.batch_rows));
        // A single row is refused only for its true size.
        let is_in_doubt = terms.batch_rows == 1 && longest_row.saturating_mul(self.width) <= terms.row_bytes;
        if is_in_doubt && longest > 0 { self.widest_row(page, sections) } else { bound }
    }

    /// For each string, the bytes that come from the dictionary or from the string before it.
    fn borrowed_lengths<'a>(&'a self, page: &Page, sections: &Sections<'a>) -> Box<dyn Iterator<Item = usize> + 'a> {
        if page.encoding() == Encoding::DELTA_BYTE_ARRAY {
            return Box::new(PrefixLengths::of(sections.values).into_iter().flatten());
        }
        let indices = Runs::of_indices(sections.values).values();
        Box::new(indices.map_while(|index| self.entries.get(index as usize).copied()))
    }

    fn shape(&self, sections: &Sections<'_>, mut levels: usize) -> Shape {
        let mut shape = Shape { rows: 0, longest_row: 1 };
        let mut row = 0;
        let mut runs = Runs::of_levels(sections.repetition, self.column.max_rep_level());
        while let Some(run) = runs.next() {
            let count = run.count.min(levels);
            levels -= count;
            // The level 0 starts a row.
            if run.value == 0 && count > 0 {
                shape.rows += count;
                row = 1;
            } else {
                row += count;
            }
            shape.longest_row = shape.longest_row.max(row);
            for &byte in runs.next_bytes(levels / 8) {
                let EightLevels { rows, first, longest, last } = EIGHT_LEVELS[usize::from(byte)];
                levels -= 8;
                shape.rows += usize::from(rows);
                shape.longest_row = shape.longest_row.max(row + usize::from(first)).max(longest.into());
                row = if rows == 0 { row + 8 } else { last.into() };
            }
            if levels == 0 {
                break;
            }
        }
        shape
    }

    fn widest_row(&self, page: &Page, sections: &Sections<'_>) -> usize {
        let repetitions = Runs::of_levels(sections.repetition, self.column.max_rep_level()).values();
        let definitions = Runs::of_levels(sections.definition, self.column.max_def_level()).values();
        let mut lengths = self.borrowed_lengths(page, sections);
        let mut widest = 0;
        let mut row = 0;
        for (repetition, definition) in repetitions.zip(definitions).take(page.num_values() as usize) {
            if repetition == 0 {
                row = 0;
            }
            row += self.width;
            if definition == self.column.max_def_level() as u32 {
                row += lengths.next().unwrap_or(0);
            }
            widest = widest.max(row);
        }
        widest
    }
}

/// The lists in a page.
struct Shape {
    rows: usize,
    /// The most values and NULLs in one row.
    longest_row: usize,
}

/// What a byte of repetition levels says, if each has one bit.
#[derive(Clone, Copy)]
struct EightLevels {
    /// How many rows start in it.
    rows: u8,
    /// The levels that belong to an earlier row.
    first: u8,
    /// The most that one row has in it, and those of the last row.
    longest: u8,
    last: u8,
}

static EIGHT_LEVELS: LazyLock<[EightLevels; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let byte = byte as u8;
        let starts = (0..8).filter(|bit| byte >> bit & 1 == 0);
        EightLevels {
            rows: byte.count_zeros() as u8,
            first: byte.trailing_ones() as u8,
            longest: starts.map(|bit| 1 + (byte >> bit >> 1).trailing_ones() as u8).max().unwrap_or(0),
            last: 1 + byte.leading_ones() as u8,
        }
    })
});

impl PageReader for MeteredPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let page = self.pages.get_next_page()?;
        match &page {
            Some(Page::DictionaryPage { buf, .. }) => self.measure_dictionary(buf)?,
            Some(page) => self.measure(page)?,
            None => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        // The library panics on such a header here, though not when it reads the page.
        panic::catch_unwind(AssertUnwindSafe(|| self.pages.peek_next_page()))
            .unwrap_or_else(|_| Err(ParquetError::General("a page's header is not that of its kind of page".into())))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        let rows = self.peek_next_page()?.and_then(|page| page.num_rows.or(page.num_levels));
        self.skipping = self.skipping.saturating_sub(rows.unwrap_or(0));
        self.pages.skip_next_page()
    }
}

impl Iterator for MeteredPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// A file's bytes, for a reader of pages. That reads headers through a cursor, and all else by range.
struct PageBytes {
    bytes: FileBytes,
    meter: Arc<Meter>,
}

impl Length for PageBytes {
    fn len(&self) -> u64 {
        self.bytes.len()
    }
}

impl ChunkReader for PageBytes {
    type T = HeaderCursor;

    fn get_read(&self, start: u64) -> Result<HeaderCursor> {
        Ok(HeaderCursor { cursor: self.bytes.get_read(start)?, meter: Some(Arc::clone(&self.meter)) })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.bytes.get_bytes(start, length)
    }
}

/// Reads a page's header, unless the page is too large to be decompressed.
struct HeaderCursor {
    cursor: Cursor,
    /// The meter, until the first read.
    meter: Option<Arc<Meter>>,
}

impl Read for HeaderCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(meter) = self.meter.take() {
            let mut start = [0; 8];
            self.cursor.clone().read_exact(&mut start)?;
            if encodings::uncompressed_size(&start).is_some_and(|bytes| bytes > meter.terms.page_bytes) {
                return Err(meter.stop(Excess::Pages).into());
            }
        }
        self.cursor.read(buffer)
    }
}
