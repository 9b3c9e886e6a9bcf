//! Turns a path that a user gave into the files that it names.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::{Error, Result};

/// A file to read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputFile {
    /// Its absolute path.
    pub path: String,
    /// Its size when it was listed.
    pub bytes: u64,
}

/// The files that a file's path, a folder's path or a glob names, in name order. Within a folder or a glob, names that
/// start with `_` or `.` are skipped. Naming nothing that exists is an error.
pub fn list(pattern: &str) -> Result<Vec<InputFile>> {
    let local = pattern.strip_prefix("file://").unwrap_or(pattern);
    if local.contains("://") {
        return Err(Error::Refused(format!("cannot read {pattern}: only local paths and volumes are supported")));
    }
    let roots = if Path::new(local).exists() || !local.contains(['*', '?', '[']) {
        vec![PathBuf::from(local)]
    } else {
        expand(local)?
    };
    let mut files = Vec::new();
    for root in roots {
        let root = std::path::absolute(&root).context("read", pattern)?;
        if !root.is_dir() {
            files.push(describe(&root)?);
            continue;
        }
        for entry in fs::read_dir(&root).context("list", root.display())? {
            let path = entry.context("list", root.display())?.path();
            if !is_hidden(&path) {
                files.push(describe(&path)?);
            }
        }
    }
    files.sort();
    Ok(files)
}

fn expand(pattern: &str) -> Result<Vec<PathBuf>> {
    let matches = glob::glob(pattern).map_err(|error| Error::Refused(format!("cannot read {pattern}: {error}")))?;
    let mut paths =
        matches.collect::<std::result::Result<Vec<_>, _>>().map_err(std::io::Error::other).context("list", pattern)?;
    paths.retain(|path| !is_hidden(path));
    if paths.is_empty() {
        return Err(Error::Refused(format!("cannot read {pattern}: no file matches")));
    }
    Ok(paths)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes().first(), Some(b'_' | b'.')))
}

fn describe(path: &Path) -> Result<InputFile> {
    let metadata = fs::metadata(path).context("read", path.display())?;
    let refuse = |why: &str| Error::Refused(format!("cannot read {}: {why}", path.display()));
    if metadata.is_dir() {
        return Err(refuse("it is a folder inside the input folder; name its files with a glob such as input/*/*"));
    }
    if !metadata.is_file() {
        return Err(refuse("it is not a regular file"));
    }
    let name = path.to_str().ok_or_else(|| refuse("its name is not UTF-8"))?;
    Ok(InputFile { path: name.to_owned(), bytes: metadata.len() })
}
