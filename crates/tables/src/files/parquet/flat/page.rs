//! Finds the values of some rows in one data page.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::NULL;
use super::hybrid::Hybrid;
use super::values::{Entries, Format, Picks, Piece};
use crate::files::parquet::encodings::Sections;

/// If fewer than one key in this many is wanted, those are unpacked one by one.
const SPARSE: usize = 5;

/// Which rows have a value.
struct Levels {
    runs: Hybrid,
    next_row: usize,
    next_value: u32,
}

pub struct DataPage {
    /// A page without NULLs needs none.
    levels: Option<Levels>,
    /// The page's own values, or the dictionary.
    entries: Rc<Entries>,
    keys: Option<Hybrid>,
    rows: usize,
    /// How many of the rows may have a value, by what else the page says.
    value_counts: RangeInclusive<usize>,
}

impl DataPage {
    /// `None` if it is in another encoding, or corrupt.
    pub fn new(
        page: &Page,
        column: &ColumnDescriptor,
        format: &Format,
        dictionary: Option<&Rc<Entries>>,
    ) -> Option<Self> {
        let Sections { definition, values, .. } = Sections::of(page, column)?;
        let rows = page.num_values() as usize;
        let mut runs = Hybrid::new(page.buffer().slice_ref(definition), 1)?;
        let may_have_nulls = column.max_def_level() > 0 && !runs.starts_with_ones(rows);
        let levels = may_have_nulls.then_some(Levels { runs, next_row: 0, next_value: 0 });
        let most = match page {
            Page::DataPageV2 { num_nulls, .. } => rows.checked_sub(*num_nulls as usize)?,
            _ => rows,
        };
        match page.encoding() {
            Encoding::PLAIN => {
                let entries = Rc::new(Entries::new(page.buffer().slice_ref(values), most, format));
                // Arrow's reader takes bytes that are left over for damage in this type alone.
                let least = match column.physical_type() {
                    Type::FIXED_LEN_BYTE_ARRAY => values.len().div_ceil(column.type_length() as usize),
                    _ => 0,
                };
                Some(Self { levels, value_counts: least..=entries.count, entries, keys: None, rows })
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let (&bits, keys) = values.split_first().unwrap_or((&0, &[]));
                let keys = Hybrid::new(page.buffer().slice_ref(keys), bits.into())?;
                Some(Self { levels, entries: Rc::clone(dictionary?), keys: Some(keys), rows, value_counts: 0..=most })
            }
            _ => None,
        }
    }

    pub fn may_have_nulls(&self) -> bool {
        self.levels.is_some()
    }

    /// The values of some rows, which come after all those that were read before. `None` if the page is corrupt.
    pub fn read(&mut self, rows: Picks) -> Option<Piece> {
        let span = match &rows {
            Picks::Range(range) => range.clone(),
            Picks::List(list) => *list.first()? as usize..*list.last()? as usize + 1,
        };
        let is_last = span.end == self.rows;
        let (positions, span) = match &mut self.levels {
            Some(levels) => levels.locate(rows, span)?,
            None => (rows, span),
        };
        if span.end > *self.value_counts.end() || is_last && span.end < *self.value_counts.start() {
            return None;
        }
        let picks = match &mut self.keys {
            Some(keys) => Picks::List(keys_at(keys, positions, span, self.entries.count as u32)?),
            None => positions,
        };
        Some(Piece { entries: Rc::clone(&self.entries), picks })
    }
}

impl Levels {
    /// The positions of some rows' values, and those of all the values in the rows' span.
    fn locate(&mut self, rows: Picks, span: Range<usize>) -> Option<(Picks, Range<usize>)> {
        self.next_value += self.runs.count_values(self.next_row..span.start)?;
        let first_value = self.next_value as usize;
        let all = self.runs.value_positions(span.clone(), &mut self.next_value)?;
        self.next_row = span.end;
        let values = first_value..self.next_value as usize;
        let positions = match rows {
            Picks::Range(_) if values.len() == span.len() => Picks::Range(values.clone()),
            Picks::Range(_) => Picks::List(all),
            Picks::List(mut rows) => {
                rows.iter_mut().for_each(|row| *row = all[*row as usize - span.start]);
                Picks::List(rows)
            }
        };
        Some((positions, values))
    }
}

/// The keys at some positions, which are all in `span` or NULL.
fn keys_at(keys: &mut Hybrid, positions: Picks, span: Range<usize>, limit: u32) -> Option<Vec<u32>> {
    let Picks::List(mut positions) = positions else { return keys.read(span, limit) };
    if positions.len() * SPARSE < span.len() {
        keys.pick(&mut positions, limit)?;
    } else {
        let mut all = keys.read(span.clone(), limit)?;
        all.push(NULL);
        let last = all.len() - 1;
        positions.iter_mut().for_each(|position| *position = all[(*position as usize - span.start).min(last)]);
    }
    Some(positions)
}
