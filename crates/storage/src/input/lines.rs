//! Reads the lines that a split owns. A line ends at LF, CRLF or CR, as it does in Spark.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};

use super::Split;
use crate::error::Context;
use crate::{Error, Result};

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";
const UTF16_MARKS: [&[u8]; 2] = [b"\xFF\xFE", b"\xFE\xFF"];

/// The lines of one split, without their endings.
pub struct Lines {
    split: Split,
    reader: Box<dyn BufRead>,
    /// The file offset of the reader's next byte.
    position: u64,
    line: Vec<u8>,
}

impl Lines {
    /// Opens the split's file.
    pub fn open(split: &Split) -> Result<Self> {
        let mut file = File::open(&split.path).context("open", &split.path)?;
        file.seek(SeekFrom::Start(split.start.saturating_sub(1))).context("read", &split.path)?;
        Self::new(split, Box::new(BufReader::with_capacity(256 << 10, file)))
    }

    /// `reader` starts one byte before the split, if there is such a byte: it tells whether a line starts here.
    fn new(split: &Split, reader: Box<dyn BufRead>) -> Result<Self> {
        let mut lines =
            Self { split: split.clone(), reader, position: split.start.saturating_sub(1), line: Vec::new() };
        if split.start > 0 {
            lines.read_line().context("read", &split.path)?;
        }
        Ok(lines)
    }

    /// The next line, or `None` after the split's last.
    pub fn next_line(&mut self) -> Result<Option<&[u8]>> {
        let start = self.position;
        if start >= self.split.end {
            return Ok(None);
        }
        self.read_line().context("read", &self.split.path)?;
        if self.position == start {
            return Err(Error::Refused(format!("{} became shorter while it was being read", self.split.path)));
        }
        if start > 0 {
            return Ok(Some(&self.line));
        }
        if UTF16_MARKS.iter().any(|mark| self.line.starts_with(mark)) {
            return Err(Error::Refused(format!("{} is UTF-16 text; save it as UTF-8", self.split.path)));
        }
        Ok(match self.line.strip_prefix(UTF8_MARK) {
            Some([]) if self.position == UTF8_MARK.len() as u64 => None,
            Some(line) => Some(line),
            None => Some(&self.line),
        })
    }

    /// The file offset at which the next line starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    fn read_line(&mut self) -> io::Result<()> {
        self.line.clear();
        loop {
            let available = self.reader.fill_buf()?;
            let found = memchr::memchr2(b'\n', b'\r', available);
            let length = found.unwrap_or(available.len());
            let ending = available.get(length).copied();
            self.line.extend_from_slice(&available[..length]);
            self.consume(length + usize::from(ending.is_some()));
            if ending == Some(b'\r') && self.reader.fill_buf()?.first() == Some(&b'\n') {
                self.consume(1);
            }
            if ending.is_some() || length == 0 {
                return Ok(());
            }
        }
    }

    fn consume(&mut self, bytes: usize) {
        self.reader.consume(bytes);
        self.position += bytes as u64;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(content: &[u8], split_size: usize, buffer: usize) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for start in (0..content.len()).step_by(split_size) {
            let end = content.len().min(start + split_size);
            let split = Split { path: "f".into(), start: start as u64, end: end as u64 };
            let rest = io::Cursor::new(content[start.saturating_sub(1)..].to_vec());
            let mut lines = Lines::new(&split, Box::new(BufReader::with_capacity(buffer, rest)))?;
            while let Some(line) = lines.next_line()? {
                all.push(String::from_utf8(line.to_vec()).unwrap());
            }
        }
        Ok(all)
    }

    proptest! {
        #[test]
        fn every_line_is_read_once_however_the_file_is_split(
            text in "[ab\u{e9}\r\n]{0,40}", mark in any::<bool>(), split_size in 1usize..20, buffer in 1usize..9,
        ) {
            let plain = text.replace("\r\n", "\n").replace('\r', "\n");
            let content = [if mark { UTF8_MARK } else { b"" }, text.as_bytes()].concat();
            prop_assert_eq!(read(&content, split_size, buffer).unwrap(), plain.lines().collect::<Vec<_>>());
        }
    }

    #[test]
    fn utf16_is_refused_by_name() {
        assert!(read(b"\xFF\xFEa\0\n\0", 100, 100).unwrap_err().to_string().contains("f is UTF-16"));
    }
}
