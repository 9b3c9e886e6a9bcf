//! Writes rows as the lines of a CSV file.

use firesteel_types::column::Reader;
use firesteel_types::formats::TimeFormats;
use firesteel_types::{Field, Result, Value, csv};

use super::CsvOptions;

pub struct Writer<'a> {
    fields: csv::Writer,
    times: TimeFormats,
    line_end: &'a str,
    /// The text of the latest value that is not a string.
    shown: String,
}

impl<'a> Writer<'a> {
    pub fn new(options: &'a CsvOptions) -> Result<Self> {
        Ok(Self {
            fields: csv::Writer::new(&options.dialect),
            times: options.text.records.time_formats()?,
            line_end: options.text.line_end(),
            shown: String::new(),
        })
    }

    pub fn write_header(&self, fields: &[Field], out: &mut String) {
        let start = out.len();
        for (at, field) in fields.iter().enumerate() {
            self.fields.write_field(at, Some(&field.name), out);
        }
        self.end_line(start, out);
    }

    pub fn write_row(&mut self, columns: &[Reader<'_>], fields: &[Field], row: usize, out: &mut String) -> Result<()> {
        let start = out.len();
        for (at, (column, field)) in columns.iter().zip(fields).enumerate() {
            match &column.get(row) {
                Value::Null => self.fields.write_field(at, None, out),
                Value::Text(text) => self.fields.write_field(at, Some(text), out),
                value => {
                    self.shown.clear();
                    self.times.write(value, &field.ty, &mut self.shown)?;
                    self.fields.write_field(at, Some(&self.shown), out);
                }
            }
        }
        self.end_line(start, out);
        Ok(())
    }

    /// Ends the record that begins at `start`. One that is empty gets no line.
    fn end_line(&self, start: usize, out: &mut String) {
        // Spark turns each LF in a value into a separator of two characters, and not into one of one.
        if self.line_end == "\r\n" && out[start..].contains('\n') {
            let record = out.split_off(start);
            out.push_str(&record.replace('\n', "\r\n"));
        }
        if out.len() > start {
            out.push_str(self.line_end);
        }
    }
}
