//! Local folders and mounted volumes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;

use super::{Entry, FileInfo, FileSystem, Upload, join};
use crate::error::Context;
use crate::{Error, Result};

const BUFFER_BYTES: usize = 256 << 10;

pub struct Local;

/// Turns "there is no such thing" into `None`.
fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl FileSystem for Local {
    fn stat(&self, path: &str) -> Result<Option<Entry>> {
        match if_found(fs::metadata(path)).context("read", path)? {
            None => Ok(None),
            Some(found) if found.is_dir() => Ok(Some(Entry::Folder(path.into()))),
            Some(found) if found.is_file() => {
                Ok(Some(Entry::File(FileInfo { path: path.into(), bytes: found.len(), version: None })))
            }
            Some(_) => Err(Error::Refused(format!("cannot read {path}: it is not a regular file"))),
        }
    }

    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in if_found(fs::read_dir(folder)).context("list", folder)?.into_iter().flatten() {
            // A name that is not UTF-8 is then not found, and reported like a dangling link.
            let name = entry.context("list", folder)?.file_name().to_string_lossy().into_owned();
            if wanted(&name) {
                let path = join(folder, &name);
                entries.push(self.stat(&path)?.ok_or(ErrorKind::NotFound).context("read", &path)?);
            }
        }
        Ok(entries)
    }

    fn open(&self, file: &FileInfo, start: u64, _: u64) -> Result<Box<dyn BufRead>> {
        let mut opened = File::open(&file.path).context("open", &file.path)?;
        opened.seek(SeekFrom::Start(start)).context("read", &file.path)?;
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, opened)))
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        let file = if_found(File::create(path)).context("create", path)?.ok_or_else(|| {
            Error::Refused(format!("cannot create {path}: its folder is not there; do all pods share that volume?"))
        })?;
        Ok(Box::new(LocalUpload { file: BufWriter::with_capacity(BUFFER_BYTES, file), path: path.into() }))
    }

    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder).context("create", folder.display())?;
        let put = || {
            // Earlier renames in the folder must not be lost while this file survives.
            let folder_handle = File::open(folder)?;
            folder_handle.sync_all()?;
            let mut draft = tempfile::Builder::new()
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
                .tempfile_in(folder)?;
            draft.write_all(content)?;
            draft.as_file().sync_all()?;
            draft.persist(path)?;
            folder_handle.sync_all()
        };
        put().context("write", path)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let folder = Path::new(to).parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder).context("create", folder.display())?;
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::NotFound && Path::new(to).is_file() => Ok(()),
            outcome => outcome.and_then(|()| File::open(folder)?.sync_all()).context("move", from),
        }
    }

    fn delete(&self, entry: &Entry) -> Result<()> {
        let outcome = match entry {
            Entry::File(file) => fs::remove_file(&file.path),
            Entry::Folder(path) => fs::remove_dir_all(path),
        };
        if_found(outcome).map(drop).context("delete", entry.path())
    }

    fn prune(&self, folder: &str) {
        // It fails if the folder holds anything, which is the point.
        let _ = fs::remove_dir(folder);
    }
}

struct LocalUpload {
    file: BufWriter<File>,
    path: String,
}

impl Write for LocalUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Upload for LocalUpload {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.file.flush().and_then(|()| self.file.get_ref().sync_all()).context("write", &self.path)
    }
}
