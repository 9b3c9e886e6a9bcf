mod guards;
mod kills;
mod races;
mod retries;
mod sweeping;
mod version_1;

use std::io::{BufRead, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::SystemTime;

use super::*;
use crate::files::{
    Draft, Entry, FileInfo, FileSystem, ListedUpload, OpenUpload, Upload, file_system, in_memory_bucket, join, relative,
};
use crate::input::Listing;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Call {
    Read,
    Change,
}

/// A job's view of the files, in which `before` can hold up or refuse each call.
struct Watched<F> {
    files: Arc<dyn FileSystem>,
    before: F,
}

impl<F: Fn(Call) -> Result<()>> Watched<F> {
    fn read(&self) -> Result<&dyn FileSystem> {
        (self.before)(Call::Read).map(|()| &*self.files)
    }

    fn change(&self) -> Result<&dyn FileSystem> {
        (self.before)(Call::Change).map(|()| &*self.files)
    }
}

impl<F: Fn(Call) -> Result<()> + Send + Sync> FileSystem for Watched<F> {
    fn stat(&self, path: &str) -> Result<Option<Entry>> {
        self.read()?.stat(path)
    }
    fn modified(&self, path: &str) -> Result<Option<SystemTime>> {
        self.read()?.modified(path)
    }
    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        self.read()?.list(folder, wanted)
    }
    fn list_all(&self, folder: &str) -> Result<Vec<String>> {
        self.read()?.list_all(folder)
    }
    fn list_flat(&self, folder: &str, inner_folders: usize) -> Option<Vec<FileInfo>> {
        self.read().ok()?.list_flat(folder, inner_folders)
    }
    fn open(&self, file: &FileInfo, start: u64, end: u64) -> Result<Box<dyn BufRead>> {
        self.read()?.open(file, start, end)
    }
    fn get(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.read()?.get(path)
    }
    fn make_folder(&self, folder: &str) -> Result<()> {
        self.change()?.make_folder(folder)
    }
    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        self.change()?.create(path)
    }
    fn draft(&self, path: &str, staged: &str) -> Result<Box<dyn Draft>> {
        self.change()?.draft(path, staged)
    }
    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        self.change()?.put(path, content)
    }
    fn put_if_absent(&self, path: &str, content: &[u8]) -> Result<()> {
        self.change()?.put_if_absent(path, content)
    }
    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.change()?.rename(from, to)
    }
    fn complete(&self, path: &str, upload: &OpenUpload) -> Result<()> {
        self.change()?.complete(path, upload)
    }
    fn abort(&self, path: &str, id: &str) -> Result<()> {
        self.change()?.abort(path, id)
    }
    fn uploads(&self, folder: &str) -> Result<Vec<ListedUpload>> {
        self.read()?.uploads(folder)
    }
    fn delete(&self, entry: &Entry) -> Result<()> {
        self.change()?.delete(entry)
    }
    /// A store can stop half-way through a bulk delete.
    fn delete_files(&self, paths: &[String]) -> Result<()> {
        paths.chunks(1).try_for_each(|path| self.change()?.delete_files(path))
    }
    fn check_deletable(&self, paths: &[String]) -> Result<()> {
        self.read()?.check_deletable(paths)
    }
    fn prune(&self, folders: &[String]) {
        self.change().iter().for_each(|files| files.prune(folders));
    }
    fn concurrency(&self) -> usize {
        1
    }
}

/// An output folder that does not exist yet.
struct Table {
    path: String,
    files: Arc<dyn FileSystem>,
    _scratch: Option<tempfile::TempDir>,
}

const STORES: [fn() -> Table; 2] = [Table::on_volume, Table::in_bucket];

impl Table {
    fn on_volume() -> Self {
        // Each step syncs, and these tests take many thousands.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let path = join(scratch.path().to_str().unwrap(), "out");
        Self { files: file_system(&path).unwrap(), path, _scratch: Some(scratch) }
    }

    fn in_bucket() -> Self {
        let path = join(&in_memory_bucket(), "out");
        Self { files: file_system(&path).unwrap(), path, _scratch: None }
    }

    fn watched(&self, before: impl Fn(Call) -> Result<()> + Send + Sync + 'static) -> Arc<dyn FileSystem> {
        Arc::new(Watched { files: Arc::clone(&self.files), before })
    }

    /// The view of a job that is killed when it has made so many changes.
    fn killed_after(&self, changes: i32) -> Arc<dyn FileSystem> {
        let left = AtomicI32::new(changes);
        self.watched(move |call| {
            let taken = i32::from(call == Call::Change);
            if left.fetch_sub(taken, SeqCst) < taken { Err(Error::Refused("killed".into())) } else { Ok(()) }
        })
    }

    fn read_only(&self) -> Arc<dyn FileSystem> {
        self.watched(|call| if call == Call::Read { Ok(()) } else { Err(Error::Refused("read-only".into())) })
    }

    fn put(&self, name: &str, content: &str) {
        self.files.put(&join(&self.path, name), content.as_bytes()).unwrap();
    }

    fn has(&self, name: &str) -> bool {
        self.files.stat(&join(&self.path, name)).unwrap().is_some()
    }

    fn rows_through(&self, files: &Arc<dyn FileSystem>) -> String {
        let mut rows = Vec::new();
        for file in Listing::tree_through(files, &self.path).unwrap().files() {
            files.open(file, 0, file.bytes).unwrap().read_to_end(&mut rows).unwrap();
        }
        rows.sort();
        String::from_utf8(rows).unwrap()
    }

    /// The rows, each of which is a letter.
    fn rows(&self) -> String {
        self.rows_through(&self.files)
    }

    /// The rows for a program that knows nothing of the log.
    fn rows_for_others(&self) -> String {
        let is_data = |path: &&String| !relative(path, &self.path).unwrap().split('/').any(crate::files::is_hidden);
        let paths = self.files.list_all(&self.path).unwrap();
        let mut rows: Vec<u8> =
            paths.iter().filter(is_data).flat_map(|path| self.files.get(path).unwrap().unwrap()).collect();
        rows.sort();
        String::from_utf8(rows).unwrap()
    }

    fn save(&self, run: &str, mode: SaveMode, rows: &str) -> Result<()> {
        Job::new(self, run, mode, rows).run(&self.files)
    }
}

/// One write. Its `rows` are like `k=1/a k=2/b c`: each is a letter in a file of its own, in a folder.
#[derive(Clone)]
struct Job {
    destination: Destination,
    id: WriteId,
    rows: String,
    /// Whether the write replaces the partitions that get rows.
    is_dynamic: bool,
}

impl Job {
    fn new(table: &Table, run: &str, mode: SaveMode, rows: &str) -> Self {
        let id = WriteId {
            run: run.into(),
            attempt_started: SystemTime::now(),
            ordinal: 0,
            failed: Vec::new(),
            own_tokens: OwnTokens::default(),
            source: "statement 1 (12345678)".into(),
            earlier_sources: Vec::new(),
        };
        let destination = Destination { folder: table.path.clone(), mode, ..Destination::default() };
        Self { destination, id, rows: rows.into(), is_dynamic: false }
    }

    fn dynamic(table: &Table, run: &str, rows: &str) -> Self {
        Self { is_dynamic: true, ..Self::new(table, run, SaveMode::Append, rows) }
    }

    /// Each row is staged twice, as by a speculative task, and published once.
    fn stage(&self, files: &Arc<dyn FileSystem>) -> Result<Option<(Publication, Staged<'static>)>> {
        let id = WriteId { attempt_started: SystemTime::now(), own_tokens: OwnTokens::default(), ..self.id.clone() };
        let Some(write) = Publication::begin(files, self.destination.clone(), id)? else { return Ok(None) };
        let mut staged = Staged::default();
        for (partition, row) in (0..).zip(self.rows.split_whitespace()) {
            let (folder, letter) = row.split_at(row.len() - 1);
            let [_, winner] = [1, 2].map(|attempt| {
                let mut writer = OutputFileWriter::new(&write.staging(), partition, attempt, "", None);
                writer.move_to(folder)?;
                writer.write(letter.as_bytes())?;
                writer.finish()
            });
            staged.files.extend(winner?);
        }
        if self.is_dynamic {
            let written: Vec<_> = staged.files.iter().map(|file| file.folder.clone()).collect();
            let includes = Box::new(move |folder: &str| Ok(written.contains(&format!("{folder}/"))));
            staged.replaced = Some(Partitions { depth: 1, includes });
        }
        Ok(Some((write, staged)))
    }

    fn run(&self, files: &Arc<dyn FileSystem>) -> Result<()> {
        self.stage(files)?.map_or(Ok(()), |(write, staged)| write.publish(&staged))
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let error = outcome.err().expect("it should be refused").to_string();
    assert!(error.contains(words), "{error}");
}
