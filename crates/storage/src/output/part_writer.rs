//! Writes one task attempt's files into the staging folder.

use std::io::{self, BufWriter, Write};

use serde::{Deserialize, Serialize};

use crate::error::Context;
use crate::files::{Upload, file_system, join};
use crate::{Compression, Result};

/// A partition goes on in a new file past this size. S3 cannot copy, and so cannot publish, an object over 5 GiB.
const FILE_BYTES: u64 = 4 << 30;

/// A file that a task has written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    /// Its name in the staging folder.
    pub(super) staged: String,
    /// The folder that it goes to, inside the output's. It is empty, or ends with a slash.
    pub folder: String,
    /// The start of its final name.
    pub(super) stem: String,
    /// The end of its final name.
    pub(super) extension: String,
}

enum Encoder {
    Plain(Box<dyn Upload>),
    Gzip(flate2::write::GzEncoder<Box<dyn Upload>>),
    Zstd(zstd::Encoder<'static, Box<dyn Upload>>),
}

impl Write for Encoder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(file) => file.write(bytes),
            Self::Gzip(file) => file.write(bytes),
            Self::Zstd(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct OpenFile {
    encoder: BufWriter<Encoder>,
    path: String,
    bytes: u64,
}

/// The files of one attempt at one partition.
pub struct PartWriter {
    staging: String,
    partition: u32,
    attempt: u64,
    extension: String,
    compression: Option<Compression>,
    folder: String,
    open: Option<OpenFile>,
    files: Vec<StagedFile>,
}

impl PartWriter {
    /// `extension` is empty, or starts with a dot. The compression's own is added to it.
    pub fn new(staging: &str, partition: u32, attempt: u64, extension: &str, compression: Option<Compression>) -> Self {
        let extension = match compression {
            None => extension.to_owned(),
            Some(Compression::Gzip) => format!("{extension}.gz"),
            Some(Compression::Zstd) => format!("{extension}.zst"),
        };
        let (folder, open, files) = Default::default();
        Self { staging: staging.to_owned(), partition, attempt, extension, compression, folder, open, files }
    }

    /// Ends the open file. The next is for this [folder](StagedFile::folder).
    pub fn move_to(&mut self, folder: &str) -> Result<()> {
        folder.clone_into(&mut self.folder);
        self.open.take().map_or(Ok(()), OpenFile::finish)
    }

    /// Appends whole records. A new file is started only between calls.
    pub fn write(&mut self, records: &[u8]) -> Result<()> {
        let mut file = self.open.take().map_or_else(|| self.start_file(), Ok)?;
        file.encoder.write_all(records).context("write", &file.path)?;
        file.bytes += records.len() as u64;
        if file.bytes >= FILE_BYTES {
            return file.finish();
        }
        self.open = Some(file);
        Ok(())
    }

    /// Ends the last file. An empty partition gets an empty one, as it does in Spark.
    pub fn finish(mut self) -> Result<Vec<StagedFile>> {
        if self.files.is_empty() {
            self.write(b"")?;
        }
        self.open.map_or(Ok(()), OpenFile::finish)?;
        Ok(self.files)
    }

    fn start_file(&mut self) -> Result<OpenFile> {
        let stem = match self.files.len() {
            0 => format!("part-{:05}", self.partition),
            piece => format!("part-{:05}_{piece:03}", self.partition),
        };
        let staged = format!("{stem}-attempt-{}", self.attempt);
        let path = join(&self.staging, &staged);
        let upload = file_system(&path)?.create(&path)?;
        self.files.push(StagedFile { staged, folder: self.folder.clone(), stem, extension: self.extension.clone() });
        let encoder = match self.compression {
            None => Encoder::Plain(upload),
            Some(Compression::Gzip) => Encoder::Gzip(flate2::write::GzEncoder::new(upload, Default::default())),
            Some(Compression::Zstd) => {
                let encoder =
                    zstd::Encoder::new(upload, 0).and_then(|mut zstd| zstd.include_checksum(true).map(|()| zstd));
                Encoder::Zstd(encoder.context("write", &path)?)
            }
        };
        Ok(OpenFile { encoder: BufWriter::with_capacity(64 << 10, encoder), path, bytes: 0 })
    }
}

impl OpenFile {
    fn finish(self) -> Result<()> {
        let upload = match self.encoder.into_inner().map_err(io::Error::from).context("write", &self.path)? {
            Encoder::Plain(upload) => Ok(upload),
            Encoder::Gzip(encoder) => encoder.finish(),
            Encoder::Zstd(encoder) => encoder.finish(),
        };
        upload.context("write", &self.path)?.finish()
    }
}
