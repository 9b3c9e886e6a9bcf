//! Datasets read from CSV files.

mod columns;
mod rows;

use firesteel_runtime::{Task, TaskResult};
use firesteel_storage::input::Split;
use serde::{Deserialize, Serialize};

use crate::batches::{self, Batches};
use crate::graph::Site;
use crate::{Context, Data, Rdd};
use rows::Rows;

/// How CSV files are laid out. By default they have a header, and commas between the fields.
///
/// ```
/// # firesteel::run(|sc| {
/// # let scratch = tempfile::tempdir()?;
/// # let dir = scratch.path().display();
/// std::fs::write(format!("{dir}/a.csv"), "1;x\n2;y\n")?;
/// let options = firesteel::CsvOptions::new().header(false).delimiter(b';');
/// assert_eq!(sc.csv_with_options::<(u8, char)>(format!("{dir}"), options).collect()?, [(1, 'x'), (2, 'y')]);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CsvOptions(Layout);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Layout {
    header: bool,
    delimiter: u8,
    escape: Option<u8>,
    multi_line: bool,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self(Layout { header: true, delimiter: b',', escape: None, multi_line: false })
    }
}

impl CsvOptions {
    /// The defaults.
    ///
    /// ```
    /// let options = firesteel::CsvOptions::new();
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether each file's first row names the columns. Without one, fields are matched by position.
    ///
    /// ```
    /// let options = firesteel::CsvOptions::new().header(false);
    /// ```
    pub fn header(self, header: bool) -> Self {
        Self(Layout { header, ..self.0 })
    }

    /// What stands between the fields.
    ///
    /// ```
    /// let options = firesteel::CsvOptions::new().delimiter(b'\t');
    /// ```
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self(Layout { delimiter, ..self.0 })
    }

    /// What stands before a quote, or before itself, inside a quoted field. A doubled quote is always one quote.
    ///
    /// Spark and Firesteel's SQL by default write a backslash, and no header:
    ///
    /// ```
    /// let as_sql_writes = firesteel::CsvOptions::new().header(false).escape(b'\\');
    /// ```
    pub fn escape(self, escape: u8) -> Self {
        Self(Layout { escape: Some(escape).filter(|&escape| escape != b'"'), ..self.0 })
    }

    /// Says that quoted fields may hold line breaks, so that no file is cut into several partitions. Without this, such a
    /// field is read correctly in a file that is small enough to stay whole, and is an error in a larger one.
    ///
    /// ```
    /// let options = firesteel::CsvOptions::new().multi_line(true);
    /// ```
    pub fn multi_line(self, multi_line: bool) -> Self {
        Self(Layout { multi_line, ..self.0 })
    }
}

impl Context {
    /// See `firesteel::SparkContext::csv`.
    #[track_caller]
    pub fn csv<T: Data>(&self, path: impl AsRef<str>) -> Rdd<T> {
        self.csv_with_options(path, CsvOptions::new())
    }

    /// See `firesteel::SparkContext::csv_with_options`.
    #[track_caller]
    pub fn csv_with_options<T: Data>(&self, path: impl AsRef<str>, options: CsvOptions) -> Rdd<T> {
        self.files(&Site::of("csv"), path.as_ref(), !options.0.multi_line, options.0, read)
    }
}

fn read<T: Data>(layout: &Layout, task: &Task, split: &Split) -> TaskResult<Batches<T>> {
    let mut rows = Rows::open(task, split, layout)?;
    // Every split reads the file's first row, for the columns' names or at least their number.
    let mut top = Rows::open(task, &Split::whole(split.file.clone()), layout)?;
    let Some(first) = top.next()?.cloned() else { return Ok(Box::new(std::iter::empty())) };
    let names =
        layout.header.then(|| columns::names::<T>(&first).map_err(|problem| top.error(&problem))).transpose()?;
    if layout.header {
        rows.skip_before(top.position());
    }
    let records = std::iter::from_fn(move || {
        let record = match rows.next().transpose()? {
            Ok(row) => columns::parse(row, names.as_ref(), first.len()),
            Err(error) => return Some(Err(error)),
        };
        Some(record.map_err(|problem| rows.error(&problem)))
    });
    Ok(batches::from_results(task, records))
}
