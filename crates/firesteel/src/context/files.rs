//! Datasets read from files.

use crate::{CsvOptions, Data, Rdd, SparkContext};

impl SparkContext {
    /// The lines of a file, of the files in a folder, or of the files that a glob matches. The path may be local,
    /// `s3://`, `gs://` or `abfss://`.
    ///
    /// Names that start with `_` or `.` are skipped, and `.gz` and `.zst` files are decompressed. A line ends at LF, CRLF
    /// or CR, a byte order mark is dropped, and bytes that are not UTF-8 become U+FFFD. The files are listed now, and
    /// every executor must see the same paths.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// std::fs::write(format!("{dir}/a.txt"), "one\r\ntwo")?;
    /// assert_eq!(sc.text_file(format!("{dir}/*.txt")).collect()?, ["one", "two"]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn text_file(&self, path: impl AsRef<str>) -> Rdd<String> {
        self.rdd.text_file(path)
    }

    /// Each file's path and its whole text. A file may be up to a quarter of an executor's memory budget.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// std::fs::write(format!("{dir}/a.txt"), "one\ntwo\n")?;
    /// assert_eq!(sc.whole_text_files(format!("{dir}")).collect()?, [(format!("{dir}/a.txt"), "one\ntwo\n".to_owned())]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn whole_text_files(&self, path: impl AsRef<str>) -> Rdd<(String, String)> {
        self.rdd.whole_text_files(path)
    }

    /// The JSON value on each line that is not blank. A line that is not a `T` fails the job, with its file and place.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Click { user: String, at: u64 }
    ///
    /// std::fs::write(format!("{dir}/clicks.json"), r#"{"user": "a", "at": 7}"#)?;
    /// assert_eq!(sc.json_lines::<Click>(format!("{dir}/clicks.json")).map(|click| click.at).collect()?, [7]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn json_lines<T: Data>(&self, path: impl AsRef<str>) -> Rdd<T> {
        self.rdd.json_lines(path)
    }

    /// The records of files in which each takes `length` bytes. A compressed file, or one with bytes left over, fails the job.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// std::fs::write(format!("{dir}/pairs.bin"), [1, 2, 3, 4])?;
    /// assert_eq!(sc.binary_records(format!("{dir}/pairs.bin"), 2).collect()?, [[1, 2], [3, 4]]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn binary_records(&self, path: impl AsRef<str>, length: usize) -> Rdd<Vec<u8>> {
        self.rdd.binary_records(path, length)
    }

    /// The rows of CSV files that have a header. A struct's fields are matched to the columns by name, in any letter case;
    /// a tuple's, by position. An empty field is `None`, and empty rows are skipped. A row that is not a `T` fails the
    /// job, with its file and place. Paths are as for [`text_file`](Self::text_file).
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Sale { item: String, price: Option<f64> }
    ///
    /// std::fs::write(format!("{dir}/sales.csv"), "Item,Price\n\"tea, green\",2.5\nwater,\n")?;
    /// assert_eq!(sc.csv::<Sale>(format!("{dir}/sales.csv")).map(|sale| sale.price).collect()?, [Some(2.5), None]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn csv<T: Data>(&self, path: impl AsRef<str>) -> Rdd<T> {
        self.rdd.csv(path)
    }

    /// Like [`csv`](Self::csv), for files that are laid out otherwise.
    ///
    /// ```
    /// # firesteel::run(|sc| {
    /// # let scratch = tempfile::tempdir()?;
    /// # let dir = scratch.path().display();
    /// std::fs::write(format!("{dir}/a.tsv"), "id\tname\n1\tx\n")?;
    /// let options = firesteel::CsvOptions::new().delimiter(b'\t');
    /// assert_eq!(sc.csv_with_options::<(u8, char)>(format!("{dir}"), options).collect()?, [(1, 'x')]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn csv_with_options<T: Data>(&self, path: impl AsRef<str>, options: CsvOptions) -> Rdd<T> {
        self.rdd.csv_with_options(path, options)
    }
}
