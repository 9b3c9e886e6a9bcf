//! Turns a flat listing of objects into what a listing of each partition's folder would have given.

use std::collections::{BTreeMap, HashSet};

use crate::files::{Entry, FileInfo, is_hidden, name, parent, relative};

/// The entries of the folders named `column=value` at any depth in `outer`, given all the objects there.
///
/// An empty object with nothing under it may be a file, or may stand for a folder. The folder that holds one is left out.
pub fn folders_in(outer: &str, objects: Vec<FileInfo>) -> BTreeMap<String, Vec<Entry>> {
    let mut entries: BTreeMap<String, Vec<Entry>> = BTreeMap::new();
    let mut folders = HashSet::new();
    for object in &objects {
        let around = std::iter::successors(parent(&object.path), |inner| parent(inner));
        for folder in around.take_while(|folder| folder.len() > outer.len()) {
            if !folders.insert(folder.to_owned()) {
                break;
            }
            let holder = parent(folder).unwrap_or_default();
            entries.entry(holder.to_owned()).or_default().push(Entry::Folder(folder.to_owned()));
        }
    }
    let mut doubtful = HashSet::new();
    for object in objects.into_iter().filter(|object| object.bytes > 0 || !folders.contains(&object.path)) {
        let holder = parent(&object.path).unwrap_or_default().to_owned();
        if object.bytes == 0 && !is_hidden(name(&object.path)) {
            doubtful.insert(holder);
        } else {
            entries.entry(holder).or_default().push(Entry::File(object));
        }
    }
    let is_partition = |inside: &str| inside.split('/').all(|name| name.contains('=') && !is_hidden(name));
    entries.retain(|folder, _| relative(folder, outer).is_some_and(is_partition) && !doubtful.contains(folder));
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_partitions_whose_entries_are_certain_are_given() {
        let objects = [
            ("top", 1),
            ("a=1", 0),
            ("a=1/b=1/x", 1),
            ("a=1/b=1/y", 1),
            ("a=1/b=1/_SUCCESS", 0),
            ("a=1/b=2", 0),
            ("a=1/b=2/plain/x", 1),
            ("a=2/empty", 0),
            ("a=2/x", 1),
            (".a=3/x", 1),
            ("plain/a=4/x", 1),
        ];
        let object =
            |(path, bytes)| FileInfo { path: format!("s3://b/t/{path}"), bytes, version: None, modified_millis: 0 };

        let folders = folders_in("s3://b/t", objects.map(object).into());

        let shown =
            |entry: &Entry| format!(" {}{}", entry.name(), if matches!(entry, Entry::Folder(_)) { "/" } else { "" });
        let lines =
            folders.iter().map(|(folder, entries)| folder.clone() + &entries.iter().map(shown).collect::<String>());
        assert_eq!(
            lines.collect::<Vec<_>>(),
            ["s3://b/t/a=1 b=1/ b=2/", "s3://b/t/a=1/b=1 x y _SUCCESS", "s3://b/t/a=1/b=2 plain/"]
        );
    }
}
