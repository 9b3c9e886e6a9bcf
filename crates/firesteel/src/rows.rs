//! The result of a SQL query, as a program reads it.

use std::io::{BufWriter, stdout};

use firesteel_sql::Layout;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The result of a query. It has been computed, and stays on the executors until it is read or dropped.
///
/// A row can be read as any type that can be deserialised from its JSON: a struct or a map by the columns' names, or a
/// tuple by their order. Dates and timestamps are ISO 8601 strings. To read a decimal exactly, cast it to a string.
///
/// ```
/// # firesteel::run(|sc| {
/// #[derive(serde::Deserialize)]
/// struct Visit { day: String, user: Option<String> }
///
/// let visits: Vec<Visit> = sc.sql("SELECT DATE '2024-03-10' AS day, NULL AS user")?.collect()?;
/// assert_eq!((&*visits[0].day, &visits[0].user), ("2024-03-10", &None));
/// # Ok(()) }).unwrap();
/// ```
pub struct Rows(pub(crate) firesteel_sql::Rows);

impl Rows {
    /// The columns, in order.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let columns = sc.sql("SELECT 1.5 AS price")?.columns();
    /// assert_eq!((&*columns[0].name, &*columns[0].data_type), ("price", "decimal(2,1)"));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn columns(&self) -> Vec<ColumnInfo> {
        self.0.columns().into_iter().map(|(name, data_type)| ColumnInfo { name, data_type }).collect()
    }

    /// The rows one by one. Only a few MiB of them are held at a time.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// let mut rows = sc.sql("SELECT id FROM range(5, 100)")?.into_rows::<(u32,)>();
    /// assert_eq!(rows.next().transpose()?, Some((5,)));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn into_rows<T: DeserializeOwned>(self) -> impl Iterator<Item = Result<T>> {
        // Only a type that wants a sequence refuses every object.
        let wants_array =
            serde_json::from_str::<T>("{}").is_err_and(|error| error.to_string().starts_with("invalid type: map"));
        let mut rows = Some(self.0);
        let pages =
            std::iter::from_fn(move || rows.as_mut()?.next_json(wants_array).inspect_err(|_| rows = None).transpose());
        let read = |text: String| {
            serde_json::from_str(&text).map_err(|error| {
                Error::msg(format_args!("cannot read a row as {}: {error}", std::any::type_name::<T>()))
            })
        };
        pages.flat_map(move |page| {
            page.map_or_else(|error| vec![Err(error)], |texts| texts.into_iter().map(read).collect())
        })
    }

    /// All the rows.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// assert_eq!(sc.sql("VALUES (1, 'a')")?.collect::<(i32, String)>()?, [(1, "a".to_owned())]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn collect<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.into_rows().collect()
    }

    /// Writes the rows to standard output, as a table.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// sc.sql("SELECT current_date()")?.show()
    /// # }).unwrap();
    /// ```
    pub fn show(self) -> Result<()> {
        firesteel_sql::print(self.0, Layout::Table, &mut BufWriter::new(stdout().lock()))
    }
}

impl std::fmt::Debug for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rows").field("columns", &self.columns()).finish_non_exhaustive()
    }
}

/// What [`Rows::columns`] says of a column.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name.
    pub name: String,
    /// Its type as Spark writes it, such as `array<int>`.
    pub data_type: String,
}
