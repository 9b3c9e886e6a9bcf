//! One blocking interface to local folders and object stores.
//!
//! A path is a string: absolute if it is local, or else `scheme://bucket/key`. Local paths do not go through
//! `object_store`, which reserves some file names, cannot see an empty folder and does not sync what it writes.

mod cloud;
mod local;

use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Context;
use crate::{Error, Result};

/// A file as it was when it was listed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileInfo {
    /// Its path.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// What tells this content from a later one, if the store has such a thing.
    pub version: Option<String>,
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
    /// Its path.
    pub fn path(&self) -> &str {
        match self {
            Self::File(file) => &file.path,
            Self::Folder(path) => path,
        }
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    /// Whether readers skip it.
    pub(crate) fn is_hidden(&self) -> bool {
        is_hidden(self.name())
    }
}

/// As in Spark, a partition's folder such as `_id=1` is not hidden.
pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// Runs `step` on several items at once. In an object store, each step is a slow request.
pub(crate) fn in_parallel<T: Sync, R: Send>(items: &[T], step: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    const THREADS: usize = 16;
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(THREADS).max(1));
        let workers: Vec<_> =
            shares.map(|share| scope.spawn(|| share.iter().map(&step).collect::<Result<Vec<_>>>())).collect();
        let done =
            workers.into_iter().map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Ok(done.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

/// A file being written.
pub trait Upload: Write {
    /// Makes it whole and durable.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A place where files are.
pub trait FileSystem: Send + Sync {
    /// What is at a path.
    fn stat(&self, path: &str) -> Result<Option<Entry>>;
    /// What is directly in a folder and has a name that is `wanted`. A missing folder is empty.
    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>>;
    /// Reads from `start` to the file's end. Little is read ahead past `likely_end`.
    fn open(&self, file: &FileInfo, start: u64, likely_end: u64) -> Result<Box<dyn BufRead>>;
    /// Starts a file, in a folder that exists.
    fn create(&self, path: &str) -> Result<Box<dyn Upload>>;
    /// Writes a small file in one step, and makes its folder if need be.
    fn put(&self, path: &str, content: &[u8]) -> Result<()>;
    /// Moves a file, and makes its new folder if need be. It is enough that it has been moved already.
    fn rename(&self, from: &str, to: &str) -> Result<()>;
    /// Deletes a file or a whole folder. It is enough that it is gone.
    fn delete(&self, entry: &Entry) -> Result<()>;
    /// Deletes a folder if it is empty.
    fn prune(&self, folder: &str);
}

/// The file system that a canonical path is on.
pub fn file_system(path: &str) -> Result<Arc<dyn FileSystem>> {
    match split_root(path) {
        ("", _) => Ok(Arc::new(local::Local)),
        (root, _) => cloud::connect(root),
    }
}

/// `scheme://bucket`, which is empty for a local path, and the rest from its first slash.
pub(crate) fn split_root(path: &str) -> (&str, &str) {
    match path.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
        Some((scheme, rest)) => path.split_at(scheme.len() + 3 + rest.find('/').unwrap_or(rest.len())),
        None => ("", path),
    }
}

/// A path inside a folder.
pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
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
        (root, key) => return Ok(cloud::canonical_root(root)? + key),
    };
    let absolute = std::path::absolute(local).context("find", path)?;
    absolute.into_os_string().into_string().map_err(|name| Error::Refused(format!("{name:?} is not UTF-8")))
}

/// Sixteen hexadecimal digits that no other process will choose.
pub fn unique_name() -> String {
    // The standard hasher's keys come from the system's random source, and differ for each new state.
    format!("{:016x}", RandomState::new().hash_one(()))
}
