//! One blocking interface to local folders and object stores.
//!
//! A path is a string: absolute if it is local, or else `scheme://bucket/key`. Local paths do not go through
//! `object_store`, which reserves some file names, cannot see an empty folder and does not sync what it writes.

mod cloud;
mod local;
pub(crate) mod mounts;
mod parallel;

use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, ErrorKind, Write};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::error::Context;
use crate::{Error, Result};
#[cfg(test)]
pub(crate) use cloud::in_memory_bucket;
pub use cloud::{Fetch, Object, Prefetched, StoreSettings, Uploads, configure, stop_transfers_on};
pub use parallel::in_parallel;
pub(crate) use parallel::{both, on_threads};

/// The hidden folder in which an output folder's writers keep their log.
pub const LOG_FOLDER: &str = ".firesteel";

/// A file as it was when it was listed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileInfo {
    /// The file's path.
    pub path: String,
    /// The file's size.
    pub bytes: u64,
    /// What tells this content from a later one, if the store has such a thing.
    pub version: Option<String>,
    /// When the file was last written, in milliseconds since 1970.
    pub modified_millis: i64,
}

/// The version of a [file that is gone](FileInfo::gone).
const GONE: &str = "deleted by an earlier attempt";

impl FileInfo {
    /// Stands for a file that an earlier attempt of the run went on to delete. Only reading it fails, so that a retry can
    /// still plan the write that it is about to skip.
    pub(crate) fn gone(path: &str) -> Self {
        Self { path: path.to_owned(), bytes: 1 << 10, version: Some(GONE.into()), modified_millis: 0 }
    }

    /// Fails for a file that an earlier attempt of the run went on to delete.
    pub fn check_is_not_gone(&self) -> Result<()> {
        if self.version.as_deref() != Some(GONE) {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "cannot read {}: an earlier attempt of this run went on to delete or replace its rows, so those that it had at \
             this point are gone; look at what the run has written, and start a new one",
            parent(&self.path).unwrap_or_default()
        )))
    }
}

/// Something that exists.
#[derive(Clone, Debug)]
pub enum Entry {
    /// A file.
    File(FileInfo),
    /// A folder, or in an object store a prefix of some keys.
    Folder(String),
}

impl Entry {
    /// The entry's path.
    pub fn path(&self) -> &str {
        match self {
            Self::File(file) => &file.path,
            Self::Folder(path) => path,
        }
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        name(self.path())
    }
}

/// As in Spark, a partition's folder such as `_id=1` is not hidden.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// Turns "you have no right to that" into `None`.
pub(crate) fn unless_forbidden<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        // `object_store` gives a refused listing no kind of its own.
        Err(Error::Io { cause, .. })
            if cause.kind() == ErrorKind::PermissionDenied || cause.to_string().contains("403 Forbidden") =>
        {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// Why a file cannot be read as it was listed.
pub(crate) const CHANGED: &str = "it was changed or deleted after it was listed; run the job again, or in SQL use \
    REFRESH TABLE to list a view's files afresh";

/// A file being written.
pub trait Upload: Write {
    /// Makes it whole and durable.
    fn finish(self: Box<Self>) -> Result<()>;
    /// Like [`finish`](Self::finish), but it may be so only when `uploads` have finished.
    fn finish_among(self: Box<Self>, _uploads: &mut Uploads) -> Result<()> {
        self.finish()
    }
}

/// A file being written that nobody sees under its name until it is published.
pub trait Draft: Write {
    /// Makes it durable. In an object store that goes on among `uploads`, which then give the upload to
    /// [complete](FileSystem::complete). A volume has a file to [rename](FileSystem::rename).
    fn finish(self: Box<Self>, uploads: &mut Uploads) -> Result<()>;
}

/// A multipart upload whose parts are all in the store. It is a part of the write record, which is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenUpload {
    /// The store's name for it. Azure has none.
    pub id: String,
    /// The store's name for each part.
    pub parts: Vec<String>,
    /// The size of the whole.
    pub bytes: u64,
}

/// An upload that a store lists as neither completed nor aborted.
#[derive(Clone, Debug)]
pub struct ListedUpload {
    /// The file that it would make.
    pub path: String,
    /// The store's name for it.
    pub id: String,
}

/// A place where files are. Each call that changes something can be made twice.
pub trait FileSystem: Send + Sync {
    /// What is at a path.
    fn stat(&self, path: &str) -> Result<Option<Entry>>;
    /// When a file was written, by the store's clock, if it is there.
    fn modified(&self, path: &str) -> Result<Option<SystemTime>>;
    /// What is directly in a folder and has a name that is `wanted`. A missing folder is empty.
    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>>;
    /// The paths of the files at any depth in a folder, hidden ones too. A link counts as a file, and is not followed.
    fn list_all(&self, folder: &str) -> Result<Vec<String>>;
    /// The objects at any depth in a folder, if one flat listing gets them sooner than a listing of each of so many
    /// `inner_folders` would. An empty one may stand for a folder. After a failure, the caller is to list those too.
    fn list_flat(&self, _folder: &str, _inner_folders: usize) -> Option<Vec<FileInfo>> {
        None
    }
    /// Reads from `start` to the file's end. Little is read ahead past `likely_end`.
    fn open(&self, file: &FileInfo, start: u64, likely_end: u64) -> Result<Box<dyn BufRead>>;
    /// Reads a small file whole, if it is there.
    fn get(&self, path: &str) -> Result<Option<Vec<u8>>>;
    /// Makes a folder, if the store needs one to put files in.
    fn make_folder(&self, folder: &str) -> Result<()>;
    /// Starts a file, in a folder that exists.
    fn create(&self, path: &str) -> Result<Box<dyn Upload>>;
    /// Starts a file that is to be published as `path`. A volume keeps it at `staged` until then.
    fn draft(&self, path: &str, staged: &str) -> Result<Box<dyn Draft>>;
    /// Writes a small file in one step, and makes its folder if need be.
    fn put(&self, path: &str, content: &[u8]) -> Result<()>;
    /// Like [`put`](Self::put), but a file that is there stays as it is. Only reading it tells whose it is, since a
    /// request that was repeated can meet the file that it made itself.
    fn put_if_absent(&self, path: &str, content: &[u8]) -> Result<()>;
    /// Whether only one of two calls of [`put_if_absent`](Self::put_if_absent) at the same time can succeed.
    fn has_conditional_put(&self) -> bool {
        true
    }
    /// Moves a file, and makes its new folder if need be. It is enough that it has been moved already.
    fn rename(&self, from: &str, to: &str) -> Result<()>;
    /// Turns an upload into its file. It is enough that this has been done.
    fn complete(&self, path: &str, upload: &OpenUpload) -> Result<()>;
    /// Gives an upload up. It is enough that it is no longer open.
    fn abort(&self, path: &str, id: &str) -> Result<()>;
    /// The open uploads at any depth in a folder.
    fn uploads(&self, folder: &str) -> Result<Vec<ListedUpload>>;
    /// Deletes a file or a whole folder. It is enough that it is gone.
    fn delete(&self, entry: &Entry) -> Result<()>;
    /// Deletes files. It is enough that they are gone.
    fn delete_files(&self, paths: &[String]) -> Result<()>;
    /// Fails if it is plain already that these files could not be deleted.
    fn check_deletable(&self, _paths: &[String]) -> Result<()> {
        Ok(())
    }
    /// Deletes those of the folders that are empty. They are in order, with each before the one that holds it.
    fn prune(&self, folders: &[String]);
    /// How many calls are worth making at once.
    fn concurrency(&self) -> usize {
        16
    }
    /// Whether each call waits for a server.
    fn is_remote(&self) -> bool {
        false
    }
}

/// The file system that a canonical path is on.
pub fn file_system(path: &str) -> Result<Arc<dyn FileSystem>> {
    match split_root(path) {
        ("", _) => Ok(Arc::new(local::Local)),
        (root, _) => Ok(cloud::bucket(root)?),
    }
}

/// `scheme://bucket`, which is empty for a local path, and the rest from its first slash.
pub(crate) fn split_root(path: &str) -> (&str, &str) {
    match path.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
        Some((scheme, rest)) => path.split_at(scheme.len() + 3 + rest.find('/').unwrap_or(rest.len())),
        None => ("", path),
    }
}

/// Whether a canonical path is in no object store.
pub fn is_local(path: &str) -> bool {
    split_root(path).0.is_empty()
}

/// Whether a canonical path is in the root file system, and so neither on a volume nor in an object store.
pub fn is_in_root_file_system(path: &str) -> bool {
    let mount = || mounts::holding(resolved(path).as_ref());
    is_local(path) && mount().is_some_and(|mount| mount.point.as_os_str() == "/")
}

/// A path inside a folder.
pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// The folder that holds a path, unless the path is the root of the file system or of a bucket.
pub fn parent(path: &str) -> Option<&str> {
    let (root, rest) = split_root(path);
    match rest.rsplit_once('/')? {
        (_, "") => None,
        ("", _) if root.is_empty() => Some("/"),
        (folder, _) => Some(&path[..root.len() + folder.len()]),
    }
}

/// The last part of a path.
pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// A path as seen from a folder, if it is the folder or is inside it.
pub fn relative<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// The one spelling of a path that a user gave.
pub fn canonical(path: &str) -> Result<String> {
    let prefix = canonical_prefix(path)?;
    Ok(if prefix == "/" { prefix } else { prefix.trim_end_matches('/').to_owned() })
}

/// Like [`canonical`], but a last slash is kept, since it matters in a prefix.
pub fn canonical_prefix(path: &str) -> Result<String> {
    if path.is_empty() {
        return Err(Error::Refused("the path is empty".into()));
    }
    let local = match split_root(path) {
        ("", local) => local.strip_prefix("file:").filter(|rest| rest.starts_with('/')).unwrap_or(local),
        ("file://", local) => local,
        (root, key) => return Ok(cloud::canonical_root(root)? + &single_slashes(key)),
    };
    let absolute = std::path::absolute(local).context("find", path)?;
    absolute.into_os_string().into_string().map_err(|name| Error::Refused(format!("{name:?} is not UTF-8")))
}

/// Where a canonical path leads through any links and `..`, so that two paths can be compared. It need not exist.
pub fn resolved(path: &str) -> String {
    let Some(outer) = parent(path).filter(|_| is_local(path)) else { return path.to_owned() };
    if let Ok(real) = std::fs::canonicalize(path) {
        return real.to_string_lossy().into_owned();
    }
    let outer = resolved(outer);
    match name(path) {
        ".." => parent(&outer).unwrap_or("/").to_owned(),
        name => join(&outer, name),
    }
}

/// As in Hadoop, `a//b` is `a/b`. A variable that ends in a slash easily gives the first.
fn single_slashes(key: &str) -> String {
    let mut characters: Vec<char> = key.chars().collect();
    characters.dedup_by(|next, last| *next == '/' && *last == '/');
    characters.into_iter().collect()
}

/// Sixteen hexadecimal digits that no other process will choose.
pub fn unique_name() -> String {
    // The standard hasher's keys come from the system's random source, and differ for each new state.
    format!("{:016x}", RandomState::new().hash_one(()))
}
