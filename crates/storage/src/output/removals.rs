//! Finds the files that a write replaces.

use std::collections::HashSet;
use std::path::Path;

use super::version_1;
use crate::Result;
use crate::files::{Entry, FileInfo, FileSystem, in_parallel, is_hidden, is_local, parent, relative};

type FolderTest<'a> = Box<dyn Fn(&str) -> Result<bool> + 'a>;

/// Some of a table's partitions. They are looked for when the write has its turn, and not when it starts.
pub struct Partitions<'a> {
    /// The number of partition columns.
    pub depth: usize,
    /// Whether a folder such as `year=2026` or `year=2026/month=09` is one of them, or on the way to one.
    pub includes: FolderTest<'a>,
}

impl Partitions<'_> {
    /// The files in them.
    pub(super) fn files(&self, files: &dyn FileSystem, table: &str) -> Result<Vec<String>> {
        let mut level = vec![table.to_owned()];
        for _ in 0..self.depth {
            let inside = in_parallel(files, &level, |folder| files.list(folder, &|name| !is_hidden(name)))?;
            level.clear();
            for entry in inside.concat() {
                if let Entry::Folder(folder) = entry
                    && (self.includes)(relative(&folder, table).unwrap_or_default())?
                {
                    level.push(folder);
                }
            }
        }
        match (level.len() > 1).then(|| files.list_flat(table, level.len())).flatten() {
            Some(objects) => Ok(files_in(&level, &objects)),
            None => Ok(in_parallel(files, &level, |folder| files.list_all(folder))?.concat()),
        }
    }

    /// Whether a file, whose path is relative to the table's, is in one of them.
    pub(super) fn hold(&self, file: &str) -> Result<bool> {
        match file.match_indices('/').nth(self.depth.saturating_sub(1)) {
            Some((end, _)) => (self.includes)(&file[..end]),
            None => Ok(false),
        }
    }
}

/// The paths of the objects that are inside some folders, but for those that stand for folders themselves.
fn files_in(folders: &[String], objects: &[FileInfo]) -> Vec<String> {
    fn around(path: &str) -> impl Iterator<Item = &str> {
        std::iter::successors(parent(path), |path| parent(path))
    }
    let folders: HashSet<_> = folders.iter().map(String::as_str).collect();
    let paths = objects.iter().map(|object| object.path.as_str());
    let all_folders: HashSet<_> = paths.clone().flat_map(around).collect();
    let is_inside = |path: &&str| !all_folders.contains(path) && around(path).any(|folder| folders.contains(folder));
    paths.filter(is_inside).map(str::to_owned).collect()
}

/// Hidden things beside the data stay, but for those that describe the data.
fn goes_with_the_data(name: &str) -> bool {
    !is_hidden(name)
        || name.ends_with(".crc")
        || matches!(name, "_metadata" | "_common_metadata")
        || version_1::is_record(name)
}

/// The files that an overwrite of a whole folder deletes, to make way for the `new` ones.
pub fn whole_folder(files: &dyn FileSystem, folder: &str, new: &[String]) -> Result<Vec<String>> {
    let mut found = files.list_all(folder)?;
    found.retain(|path| relative(path, folder).and_then(|path| path.split('/').next()).is_some_and(goes_with_the_data));
    if !is_local(folder) {
        return Ok(found);
    }
    // A link to a folder is deleted like a file, unless new files go through it. Then it loses only its old ones.
    let gets_new_files = super::record::folders_of(new.iter());
    while let Some(at) = found.iter().position(|path| gets_new_files.contains(path.as_str())) {
        let link = found.swap_remove(at);
        found.extend(files.list_all(&link)?);
    }
    Ok(found)
}

/// Removes the folders inside a local one that hold no file at any depth. No record names those that were empty before.
pub fn prune_empty_folders(folder: &Path) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_hidden(&entry.file_name().to_string_lossy()) {
            prune_empty_folders(&entry.path());
            // It fails if the folder holds anything, which is the point.
            let _ = std::fs::remove_dir(entry.path());
        }
    }
}
