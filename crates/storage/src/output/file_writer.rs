//! Writes one task attempt's files where nobody sees them yet.

use std::io::{self, BufWriter, Write};

use serde::{Deserialize, Serialize};

use super::Staging;
use crate::error::Context;
use crate::files::{Draft, OpenUpload, Uploads, file_system, join};
use crate::{Compression, MemoryBudget, Result};

/// A partition goes on in a new file past this size. Many tools cannot copy an object over 5 GiB within S3.
const FILE_BYTES: u64 = 4 << 30;

/// A file that a task has written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    /// The file's name in the staging folder, on a volume.
    pub(super) staged: String,
    /// The file's content, in an object store.
    pub(super) upload: Option<OpenUpload>,
    /// The folder that it goes to, inside the output's. It is empty, or ends with a slash.
    pub folder: String,
    /// The file's name there.
    name: String,
}

impl StagedFile {
    /// The file's path inside the output's.
    pub(super) fn path(&self) -> String {
        format!("{}{}", self.folder, self.name)
    }
}

/// The write's token in a name that a [`OutputFileWriter`] gives, which is empty in a plain name. `None` for any other name.
pub fn mark_in(name: &str) -> Option<&str> {
    let stem = name.strip_prefix("part-")?.split('.').next()?;
    let (number, token) = stem.split_once('-').unwrap_or((stem, ""));
    let is_ours = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
        && (token.is_empty() || token.len() == 16 && token.bytes().all(|byte| byte.is_ascii_hexdigit()));
    is_ours.then_some(token)
}

enum Encoder {
    Plain(Box<dyn Draft>),
    Gzip(flate2::write::GzEncoder<Box<dyn Draft>>),
    Zstd(zstd::Encoder<'static, Box<dyn Draft>>),
    Bzip2(bzip2::write::BzEncoder<Box<dyn Draft>>),
}

impl Write for Encoder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(file) => file.write(bytes),
            Self::Gzip(file) => file.write(bytes),
            Self::Zstd(file) => file.write(bytes),
            Self::Bzip2(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct OpenFile {
    encoder: BufWriter<Encoder>,
    file: StagedFile,
    path: String,
    bytes: u64,
}

/// The files of one attempt at one partition.
pub struct OutputFileWriter {
    staging: Staging,
    partition: u32,
    attempt: u64,
    extension: String,
    compression: Option<Compression>,
    folder: String,
    open: Option<OpenFile>,
    files: Vec<StagedFile>,
    uploads: Uploads,
}

impl OutputFileWriter {
    /// `extension` is empty, or starts with a dot. The compression's own is added to it.
    pub fn new(
        staging: &Staging,
        partition: u32,
        attempt: u64,
        extension: &str,
        compression: Option<Compression>,
    ) -> Self {
        let extension = match compression {
            None => extension.to_owned(),
            Some(Compression::Gzip) => format!("{extension}.gz"),
            Some(Compression::Zstd) => format!("{extension}.zst"),
            Some(Compression::Bzip2) => format!("{extension}.bz2"),
        };
        let (folder, open, files) = Default::default();
        let uploads = Uploads::new(&MemoryBudget::new(0));
        Self { staging: staging.clone(), partition, attempt, extension, compression, folder, open, files, uploads }
    }

    /// The same new writer, which does not wait for a file to reach its store while the budget has room for it.
    pub fn uploading_within(self, budget: &MemoryBudget) -> Self {
        Self { uploads: Uploads::new(budget), ..self }
    }

    /// Ends the open file. The next is for this [folder](StagedFile::folder).
    pub fn move_to(&mut self, folder: &str) -> Result<()> {
        folder.clone_into(&mut self.folder);
        self.end_file()
    }

    /// Appends whole records. A new file is started only between calls.
    pub fn write(&mut self, records: &[u8]) -> Result<()> {
        let mut file = self.open.take().map_or_else(|| self.start_file(), Ok)?;
        file.encoder.write_all(records).context("write", &file.path)?;
        file.bytes += records.len() as u64;
        let is_full = file.bytes >= FILE_BYTES;
        self.open = Some(file);
        if is_full { self.end_file() } else { Ok(()) }
    }

    /// Ends the last file. An empty partition gets an empty one, as it does in Spark.
    pub fn finish(mut self) -> Result<Vec<StagedFile>> {
        if self.files.is_empty() && self.open.is_none() {
            self.write(b"")?;
        }
        self.end_file()?;
        for (file, upload) in self.files.iter_mut().zip(self.uploads.finish()?) {
            file.upload = Some(upload);
        }
        Ok(self.files)
    }

    fn end_file(&mut self) -> Result<()> {
        self.files.extend(self.open.take().map(|file| file.finish(&mut self.uploads)).transpose()?);
        Ok(())
    }

    fn start_file(&self) -> Result<OpenFile> {
        let stem = match self.files.len() {
            0 => format!("part-{:05}", self.partition),
            piece => format!("part-{:05}_{piece:03}", self.partition),
        };
        let file = StagedFile {
            staged: format!("{stem}-attempt-{}", self.attempt),
            upload: None,
            folder: self.folder.clone(),
            name: format!("{stem}{}{}", self.staging.mark, self.extension),
        };
        let path = join(&self.staging.output, &file.path());
        let upload = file_system(&path)?.draft(&path, &join(&self.staging.folder, &file.staged))?;
        let encoder = match self.compression {
            None => Encoder::Plain(upload),
            Some(Compression::Gzip) => Encoder::Gzip(flate2::write::GzEncoder::new(upload, Default::default())),
            Some(Compression::Bzip2) => {
                Encoder::Bzip2(bzip2::write::BzEncoder::new(upload, bzip2::Compression::best()))
            }
            Some(Compression::Zstd) => {
                let encoder =
                    zstd::Encoder::new(upload, 0).and_then(|mut zstd| zstd.include_checksum(true).map(|()| zstd));
                Encoder::Zstd(encoder.context("write", &path)?)
            }
        };
        Ok(OpenFile { encoder: BufWriter::with_capacity(64 << 10, encoder), file, path, bytes: 0 })
    }
}

impl OpenFile {
    fn finish(self, uploads: &mut Uploads) -> Result<StagedFile> {
        let upload = match self.encoder.into_inner().map_err(io::Error::from).context("write", &self.path)? {
            Encoder::Plain(upload) => Ok(upload),
            Encoder::Gzip(encoder) => encoder.finish(),
            Encoder::Zstd(encoder) => encoder.finish(),
            Encoder::Bzip2(encoder) => encoder.finish(),
        };
        upload.context("write", &self.path)?.finish(uploads)?;
        Ok(self.file)
    }
}
