//! Local folders and mounted volumes.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use super::{
    CHANGED, Draft, Entry, FileInfo, FileSystem, LOG_FOLDER, ListedUpload, OpenUpload, Upload, Uploads, join, mounts,
};
use crate::error::Context;
use crate::{Error, Result};

const BUFFER_BYTES: usize = 256 << 10;

pub struct Local;

/// Turns "there is no such thing" into `None`.
fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match outcome {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// `VOLUME:INODE:TIME`. Only two versions with the same volume can be compared.
fn version(path: &str, found: &Metadata) -> String {
    let mount = mounts::holding(Path::new(path));
    let inode = if mount.is_some_and(|mount| mount.is_remote) { 0 } else { found.ino() };
    format!("{:x}:{inode:x}:{:x}.{:x}", mount.map_or(0, |mount| mount.volume), found.mtime(), found.mtime_nsec())
}

/// Whether a file is the one that was listed. A pod's own copy, as from a ConfigMap, can be told only by its size.
fn is_as_listed(file: &FileInfo, found: &Metadata) -> bool {
    let Some(listed) = &file.version else { return true };
    let now = version(&file.path, found);
    let is_other_volume = listed.split(':').next() != now.split(':').next();
    found.len() == file.bytes && (is_other_volume || *listed == now)
}

/// The log's folders outlast the job that makes them, so they are open to all who may write to the folder around them.
fn create_folders(folder: &Path) -> io::Result<()> {
    let is_of_log = folder.iter().any(|part| part == LOG_FOLDER);
    let Some(outer) = folder.parent().filter(|_| is_of_log && !folder.is_dir()) else {
        return fs::create_dir_all(folder);
    };
    create_folders(outer)?;
    match fs::create_dir(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
        created => created?,
    }
    const STICKY: u32 = 0o1000;
    let around = fs::metadata(outer)?;
    // Some volumes have no owners or modes to set, and only root may give a folder away.
    let _ = chown(folder, Some(around.uid()), Some(around.gid())).or_else(|_| chown(folder, None, Some(around.gid())));
    let _ = fs::set_permissions(folder, PermissionsExt::from_mode(around.mode() & !STICKY | 0o700));
    Ok(())
}

/// Makes the folder for `path`, and runs `step` on it. Another writer may prune that folder while it is still empty.
fn in_folder_of(path: &str, step: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
    const TRIES: usize = 10;
    let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
    let attempt = || {
        create_folders(folder).context("create", folder.display())?;
        step(folder).context("write", path)
    };
    for _ in 1..TRIES {
        match attempt() {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {}
            outcome => return outcome,
        }
    }
    attempt()
}

/// Writes a small file under a temporary name, and has `persist` give it its own.
fn put_with(path: &str, content: &[u8], persist: impl Fn(NamedTempFile) -> io::Result<()>) -> Result<()> {
    in_folder_of(path, |folder| {
        // Earlier renames in the folder must not be lost while this file survives.
        let folder_handle = File::open(folder)?;
        folder_handle.sync_all()?;
        let mut draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        persist(draft)?;
        folder_handle.sync_all()
    })
}

fn start_file(path: &str) -> Result<Box<LocalUpload>> {
    let file = if_found(File::create(path)).context("create", path)?.ok_or_else(|| {
        Error::Refused(format!("cannot create {path}: its folder is not there; do all pods share that volume?"))
    })?;
    Ok(Box::new(LocalUpload { file: BufWriter::with_capacity(BUFFER_BYTES, file), path: path.into() }))
}

impl FileSystem for Local {
    fn stat(&self, path: &str) -> Result<Option<Entry>> {
        match if_found(fs::metadata(path)).context("read", path)? {
            None => Ok(None),
            Some(found) if found.is_dir() => Ok(Some(Entry::Folder(path.into()))),
            Some(found) if found.is_file() => {
                let version = Some(version(path, &found));
                let modified_millis = found.mtime().saturating_mul(1000).saturating_add(found.mtime_nsec() / 1_000_000);
                Ok(Some(Entry::File(FileInfo { path: path.into(), bytes: found.len(), version, modified_millis })))
            }
            Some(_) => Err(Error::Refused(format!("cannot read {path}: it is not a regular file"))),
        }
    }

    fn modified(&self, path: &str) -> Result<Option<SystemTime>> {
        if_found(fs::metadata(path).and_then(|found| found.modified())).context("read", path)
    }

    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in if_found(fs::read_dir(folder)).context("list", folder)?.into_iter().flatten() {
            let entry = entry.context("list", folder)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !wanted(&name) {
                continue;
            }
            let path = join(folder, &name);
            let is_dangling_or_not_utf8 = || entry.path().is_symlink() || entry.file_name().to_str().is_none();
            match self.stat(&path)? {
                Some(found) => entries.push(found),
                None if is_dangling_or_not_utf8() => return Err(ErrorKind::NotFound).context("read", &path),
                // It has just been deleted.
                None => {}
            }
        }
        Ok(entries)
    }

    fn list_all(&self, folder: &str) -> Result<Vec<String>> {
        let mut folders = vec![PathBuf::from(folder)];
        let mut paths = Vec::new();
        while let Some(folder) = folders.pop() {
            for entry in if_found(fs::read_dir(&folder)).context("list", folder.display())?.into_iter().flatten() {
                let entry = entry.context("list", folder.display())?;
                match if_found(entry.file_type()).context("list", folder.display())? {
                    Some(kind) if kind.is_dir() => folders.push(entry.path()),
                    Some(_) => {
                        let path = entry.path().into_os_string().into_string();
                        paths.push(path.map_err(|path| Error::Refused(format!("{path:?} is not UTF-8")))?);
                    }
                    None => {}
                }
            }
        }
        Ok(paths)
    }

    fn open(&self, file: &FileInfo, start: u64, _: u64) -> Result<Box<dyn BufRead>> {
        let open = || {
            let mut opened = match File::open(&file.path) {
                Err(error) if error.kind() == ErrorKind::NotFound && file.version.is_some() => {
                    return Err(io::Error::new(ErrorKind::NotFound, CHANGED));
                }
                opened => opened?,
            };
            let found = opened.metadata()?;
            if !is_as_listed(file, &found) {
                return Err(io::Error::other(CHANGED));
            }
            opened.seek(SeekFrom::Start(start))?;
            Ok(Unchanging { file: opened, bytes: found.len(), modified: found.modified()? })
        };
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, open().context("open", &file.path)?)))
    }

    fn get(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if_found(fs::read(path)).context("read", path)
    }

    fn make_folder(&self, folder: &str) -> Result<()> {
        create_folders(Path::new(folder)).context("create", folder)
    }

    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        Ok(start_file(path)?)
    }

    fn draft(&self, _: &str, staged: &str) -> Result<Box<dyn Draft>> {
        Ok(start_file(staged)?)
    }

    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        put_with(path, content, |draft| Ok(draft.persist(path).map(drop)?))
    }

    fn put_if_absent(&self, path: &str, content: &[u8]) -> Result<()> {
        put_with(path, content, |draft| match draft.persist_noclobber(path) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => Ok(()),
        })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let moved = match self.stat(from)? {
            Some(_) => in_folder_of(to, |folder| fs::rename(from, to).and_then(|()| File::open(folder)?.sync_all())),
            None => Err(ErrorKind::NotFound).context("move", from),
        };
        match moved {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound && Path::new(to).is_file() => Ok(()),
            moved => moved,
        }
    }

    fn complete(&self, path: &str, upload: &OpenUpload) -> Result<()> {
        // The folder was copied from an object store in the middle of a write.
        match self.stat(path)? {
            Some(Entry::File(file)) if file.bytes == upload.bytes => Ok(()),
            _ => Err(Error::Refused(format!("cannot make {path}: its content was uploaded to an object store"))),
        }
    }

    fn abort(&self, _: &str, _: &str) -> Result<()> {
        Ok(())
    }

    fn uploads(&self, _: &str) -> Result<Vec<ListedUpload>> {
        Ok(Vec::new())
    }

    fn delete(&self, entry: &Entry) -> Result<()> {
        let outcome = match entry {
            Entry::File(file) => fs::remove_file(&file.path),
            Entry::Folder(path) => fs::remove_dir_all(path),
        };
        if_found(outcome).map(drop).context("delete", entry.path())
    }

    fn delete_files(&self, paths: &[String]) -> Result<()> {
        let mut folders = BTreeSet::new();
        for path in paths {
            if if_found(fs::remove_file(path)).context("delete", path)?.is_some() {
                folders.extend(Path::new(path).parent());
            }
        }
        // Old rows must not come back after a power cut, when their write is marked as done.
        for folder in folders {
            if_found(File::open(folder).and_then(|folder| folder.sync_all())).context("write", folder.display())?;
        }
        Ok(())
    }

    fn check_deletable(&self, paths: &[String]) -> Result<()> {
        let folders: BTreeSet<_> = paths.iter().filter_map(|path| Path::new(path).parent()).collect();
        for folder in folders {
            if_found(tempfile::tempfile_in(folder)).context("delete the old files in", folder.display())?;
        }
        Ok(())
    }

    fn prune(&self, folders: &[String]) {
        for folder in folders {
            // It fails if the folder holds anything, which is the point.
            let _ = fs::remove_dir(folder);
        }
    }
}

/// An open file that fails once it has been written to, so that it never gives a mix of two contents.
struct Unchanging {
    file: File,
    bytes: u64,
    modified: SystemTime,
}

impl Read for Unchanging {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        let now = self.file.metadata()?;
        if now.len() != self.bytes || now.modified()? != self.modified {
            return Err(io::Error::other(CHANGED));
        }
        Ok(read)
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

impl Draft for LocalUpload {
    fn finish(self: Box<Self>, _: &mut Uploads) -> Result<()> {
        Upload::finish(self)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn listed(folder: &tempfile::TempDir, content: &[u8]) -> FileInfo {
        let path = join(folder.path().to_str().unwrap(), "file");
        fs::write(&path, content).unwrap();
        // A file system's clock can be too coarse to tell two writes in one test apart.
        File::open(&path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        let Some(Entry::File(file)) = Local.stat(&path).unwrap() else { panic!("{path} is not a file") };
        file
    }

    #[test]
    fn a_file_that_was_replaced_rewritten_or_deleted_after_it_was_listed_is_not_opened() {
        let changes: [fn(&str); 3] = [
            |path| {
                let other = format!("{path}.new");
                let time = fs::metadata(path).unwrap().modified().unwrap();
                fs::write(&other, "new").unwrap();
                File::open(&other).unwrap().set_modified(time).unwrap();
                fs::rename(other, path).unwrap();
            },
            |path| fs::write(path, "new").unwrap(),
            |path| fs::remove_file(path).unwrap(),
        ];
        for change in changes {
            let folder = tempfile::tempdir().unwrap();
            let file = listed(&folder, b"old");

            change(&file.path);

            let error = Local.open(&file, 0, 3).err().unwrap().to_string();
            assert!(error.contains(&file.path) && error.contains("changed or deleted after it was listed"), "{error}");
        }
    }

    #[test]
    fn a_file_that_is_rewritten_while_it_is_read_fails() {
        let folder = tempfile::tempdir().unwrap();
        let file = listed(&folder, &[b'a'; 2 * BUFFER_BYTES]);
        let mut reader = Local.open(&file, 0, file.bytes).unwrap();
        reader.fill_buf().unwrap();

        fs::write(&file.path, [b'b'; 2 * BUFFER_BYTES]).unwrap();

        assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap_err().to_string(), CHANGED);
    }

    #[test]
    fn the_logs_folders_are_as_open_as_the_one_around_them() {
        let table = tempfile::tempdir().unwrap();
        fs::set_permissions(&table, PermissionsExt::from_mode(0o1777)).unwrap();

        Local.put(&join(table.path().to_str().unwrap(), ".firesteel/staging/file"), b"").unwrap();

        let mode = |folder| fs::metadata(table.path().join(folder)).unwrap().mode() & 0o7777;
        assert_eq!([".firesteel", ".firesteel/staging"].map(mode), [0o777; 2]);
    }

    #[test]
    fn a_pods_own_copy_of_a_file_is_read_if_it_has_the_size() {
        let folder = tempfile::tempdir().unwrap();
        let file = FileInfo { version: Some("other-volume:1:2.3".into()), ..listed(&folder, b"abc") };

        assert!(Local.open(&file, 0, 3).is_ok());
        assert!(Local.open(&FileInfo { bytes: 2, ..file }, 0, 2).is_err());
    }
}
