//! The operations from which `hadoop.py` builds Hadoop's `FileSystem`.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use firesteel_runtime::Driver;
use firesteel_storage::files::{Entry, FileSystem, LOG_FOLDER, canonical, file_system, join, relative, resolved};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// A local path as the driver, and so a DataFrame's reader, would take it.
    Absolute {
        path: String,
    },
    Stat {
        path: String,
    },
    List {
        path: String,
    },
    MakeFolder {
        path: String,
    },
    Delete {
        path: String,
    },
    /// Within one file system.
    Rename {
        source: String,
        target: String,
    },
    Copy {
        source: String,
        target: String,
    },
}

pub fn answer(request: Request, driver: &Driver) -> Result<Value> {
    match request {
        Request::Absolute { path } => return Ok(canonical(&path)?.into()),
        Request::Stat { path } => {
            let path = canonical(&path)?;
            let files = file_system(&path)?;
            return files.stat(&path)?.map_or(Ok(Value::Null), |entry| describe(&*files, &entry));
        }
        Request::List { path } => {
            let path = canonical(&path)?;
            let files = file_system(&path)?;
            let entries = files.list(&path, &|name| name != LOG_FOLDER)?;
            return entries.iter().map(|entry| describe(&*files, entry)).collect();
        }
        Request::MakeFolder { path } => {
            let path = canonical(&path)?;
            file_system(&path)?.make_folder(&path)?;
        }
        Request::Delete { path } => {
            let path = canonical(&path)?;
            file_system(&path)?.stat(&path)?.map(|entry| driver.delete(&entry)).transpose()?;
        }
        Request::Rename { source, target } => rename(&canonical(&source)?, &canonical(&target)?)?,
        Request::Copy { source, target } => copy(&canonical(&source)?, &canonical(&target)?)?,
    }
    Ok(Value::Null)
}

fn is_local(path: &str) -> bool {
    path.starts_with('/')
}

fn describe(files: &dyn FileSystem, entry: &Entry) -> Result<Value> {
    let (bytes, modified_millis) = match entry {
        Entry::File(file) => (Some(file.bytes), file.modified_millis),
        Entry::Folder(path) if is_local(path) => {
            let age = files.modified(path)?.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            (None, age.unwrap_or_default().as_millis() as i64)
        }
        Entry::Folder(_) => (None, 0),
    };
    Ok(json!({"name": entry.name(), "bytes": bytes, "modified_millis": modified_millis}))
}

fn rename(source: &str, target: &str) -> Result<()> {
    let files = file_system(source)?;
    // To the program, a folder that holds only the log is empty, and can be replaced.
    if let Some(folder @ Entry::Folder(_)) = files.stat(target)?
        && files.list(target, &|name| name != LOG_FOLDER)?.is_empty()
    {
        files.delete(&folder)?;
    }
    if is_local(source) || matches!(files.stat(source)?, Some(Entry::File(_))) {
        return Ok(files.rename(source, target)?);
    }
    for path in files.list_all(source)? {
        files.rename(&path, &join(target, relative(&path, source).unwrap_or_default()))?;
    }
    Ok(files.delete(&Entry::Folder(source.into()))?)
}

/// Copies a file or a folder from one canonical path to another.
pub fn copy(source: &str, target: &str) -> Result<()> {
    ensure!(relative(&resolved(target), &resolved(source)).is_none(), "cannot copy {source} into itself");
    let from = file_system(source)?;
    let Some(entry) = from.stat(source)? else { bail!("{source} does not exist") };
    let to = file_system(target)?;
    if let Some((folder, _)) = target.rsplit_once('/').filter(|(folder, _)| !folder.is_empty()) {
        to.make_folder(folder)?;
    }
    copy_entry(&*from, &entry, &*to, target)
}

fn copy_entry(from: &dyn FileSystem, entry: &Entry, to: &dyn FileSystem, target: &str) -> Result<()> {
    match entry {
        Entry::File(file) => {
            let mut content = from.open(file, 0, file.bytes)?;
            let mut upload = to.create(target)?;
            std::io::copy(&mut content, &mut upload).with_context(|| format!("cannot copy {}", file.path))?;
            Ok(upload.finish()?)
        }
        Entry::Folder(folder) => {
            to.make_folder(target)?;
            let entries = from.list(folder, &|name| name != LOG_FOLDER)?;
            entries.iter().try_for_each(|inner| copy_entry(from, inner, to, &join(target, inner.name())))
        }
    }
}
