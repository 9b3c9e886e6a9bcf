//! Turns a path that a user gave into the files that it names.

use std::sync::Arc;

use crate::files::{Entry, FileInfo, FileSystem, canonical, file_system, in_parallel, is_hidden, join, split_root};
use crate::{Error, Result, compression};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_DEPTH: usize = 32;

/// The files that a file's path, a folder's path or a glob names, in name order, each of them once. Several of these
/// may be joined by commas.
///
/// A name that starts with `_` or `.` is read only if it is spelt out. Naming nothing that exists is an error.
pub fn list(patterns: &str) -> Result<Vec<FileInfo>> {
    let mut depth = 0;
    let pieces: Vec<_> = patterns
        .split(|c| {
            depth += i32::from(matches!(c, '{' | '[')) - i32::from(matches!(c, '}' | ']'));
            c == ',' && depth == 0
        })
        .collect();
    // A comma is a part of a name, if there is such a name.
    let mut found = match list_one(patterns) {
        Err(_) if pieces.len() > 1 => pieces.into_iter().map(list_one).collect::<Result<Vec<_>>>()?.concat(),
        whole => whole?,
    };
    found.sort();
    found.dedup();
    Ok(found)
}

/// The files at any depth below what a path or a glob names, in name order, each of them once and with the outermost
/// folder that was named.
pub fn list_tree(pattern: &str) -> Result<Vec<(String, FileInfo)>> {
    let (files, named) = matches(pattern)?;
    let root = |entry: &Entry| match entry {
        Entry::Folder(folder) => folder.clone(),
        Entry::File(file) => file.path.rsplit_once('/').unwrap_or_default().0.to_owned(),
    };
    let (mut level, mut found): (Vec<_>, _) =
        (named.into_iter().map(|entry| (root(&entry), entry)).collect(), Vec::new());
    for _ in 0..MAX_DEPTH {
        let mut folders = Vec::new();
        for (root, entry) in level {
            match entry {
                Entry::File(file) => found.push((root, file)),
                Entry::Folder(folder) => folders.push((root, folder)),
            }
        }
        if folders.is_empty() {
            // `**/*.parquet` can name both a folder and the files in it.
            found.sort_by(|a, b| (&a.1.path, &a.0).cmp(&(&b.1.path, &b.0)));
            found.dedup_by(|a, b| a.1.path == b.1.path);
            return Ok(found);
        }
        let inside = |(root, folder): &(String, String)| {
            Ok(files.list(folder, &is_visible)?.into_iter().map(|entry| (root.clone(), entry)).collect::<Vec<_>>())
        };
        level = in_parallel(&folders, inside)?.concat();
    }
    Err(Error::Refused(format!("cannot read {pattern}: its folders are nested more than {MAX_DEPTH} deep")))
}

fn matches(pattern: &str) -> Result<(Arc<dyn FileSystem>, Vec<Entry>)> {
    let path = canonical(pattern)?;
    let files = file_system(&path)?;
    let refuse = |why: &str| Error::Refused(format!("cannot read {pattern}: {why}"));
    let named = match files.stat(&path)? {
        Some(entry) => vec![entry],
        None if !pattern.contains(WILDCARDS) => return Err(refuse("there is no such file or folder")),
        None => {
            Some(expand(&*files, &path)?).filter(|found| !found.is_empty()).ok_or_else(|| refuse("no file matches"))?
        }
    };
    Ok((files, named))
}

fn list_one(pattern: &str) -> Result<Vec<FileInfo>> {
    let (files, named) = matches(pattern)?;
    let mut found = Vec::new();
    for entry in named {
        let inside = match entry {
            Entry::Folder(folder) => files.list(&folder, &is_visible)?,
            file => vec![file],
        };
        for entry in inside {
            match entry {
                Entry::File(file) => found.push(compression::of(&file.path).map(|_| file)?),
                Entry::Folder(inner) => {
                    return Err(Error::Refused(format!(
                        "cannot read {pattern}: {inner} is a folder inside it; to read those too, end the path with /**"
                    )));
                }
            }
        }
    }
    Ok(found)
}

fn is_visible(name: &str) -> bool {
    !is_hidden(name)
}

/// Matches one part of the path at a time, so that only the folders that could hold a match are listed.
fn expand(files: &dyn FileSystem, path: &str) -> Result<Vec<Entry>> {
    let (root, rest) = split_root(path);
    let mut parts: Vec<&str> = rest.split('/').filter(|part| !part.is_empty()).collect();
    parts.extend(parts.ends_with(&["**"]).then_some("*"));
    let literal = parts.iter().take_while(|part| !part.contains(WILDCARDS)).count();

    let base = parts[..literal]
        .iter()
        .fold(if root.is_empty() { "/" } else { root }.to_owned(), |base, part| join(&base, part));
    let mut matched = vec![Entry::Folder(base)];
    for part in &parts[literal..] {
        let mut folders: Vec<String> = matched.drain(..).filter_map(into_folder).collect();
        if *part == "**" {
            while let Some(folder) = folders.pop() {
                // A link such as `latest` would lead to the same files twice.
                let inner = files.list(&folder, &is_visible)?.into_iter().filter_map(into_folder);
                folders.extend(inner.filter(|inner| !std::path::Path::new(inner).is_symlink()));
                matched.push(Entry::Folder(folder));
            }
            continue;
        }
        let glob = globset::Glob::new(part).map_err(|error| Error::Refused(format!("cannot read {path}: {error}")))?;
        let glob = glob.compile_matcher();
        for folder in folders {
            matched.extend(files.list(&folder, &|name| name == *part || is_visible(name) && glob.is_match(name))?);
        }
    }
    // `**` has been through the folders already.
    matched.retain(|entry| !parts.ends_with(&["**", "*"]) || matches!(entry, Entry::File(_)));
    Ok(matched)
}

fn into_folder(entry: Entry) -> Option<String> {
    match entry {
        Entry::Folder(path) => Some(path),
        Entry::File(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(pattern: &str) -> std::result::Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_str().unwrap();
        let names = "top.txt a/1.txt a/2.csv a/_SUCCESS a/.1.crc b/3.txt b/c/4.txt _temporary/5.txt .git/6.txt x[1]/7.txt z/8.bz2";
        for name in names.split(' ').filter(|name| pattern.starts_with('z') || !name.starts_with('z')) {
            file_system(root).unwrap().put(&join(root, name), b"x").unwrap();
        }
        if pattern.ends_with("**") {
            std::os::unix::fs::symlink("c", join(root, "b/latest")).unwrap();
        }
        let files =
            list(&join(root, &pattern.replace("ROOT", root))).map_err(|error| error.to_string().replace(root, ""))?;
        Ok(files.iter().map(|file| &file.path[root.len() + 1..]).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn each_visible_file_is_listed_once() {
        for (pattern, files) in [
            ("top.txt", "top.txt"),
            ("a", "a/1.txt a/2.csv"),
            ("a/", "a/1.txt a/2.csv"),
            ("{a,b}/*.txt", "a/1.txt b/3.txt"),
            ("*/*.txt", "a/1.txt b/3.txt x[1]/7.txt"),
            ("?/c", "b/c/4.txt"),
            ("b/**", "b/3.txt b/c/4.txt"),
            ("b/**/**/*", "b/3.txt b/c/4.txt"),
            ("**/*.txt", "a/1.txt b/3.txt b/c/4.txt top.txt x[1]/7.txt"),
            ("**/c", "b/c/4.txt"),
            ("top.txt,ROOT/{a,b}/?.csv,ROOT/top.txt", "a/2.csv top.txt"),
            ("x[1]", "x[1]/7.txt"),
            ("_temporary/*", "_temporary/5.txt"),
        ] {
            assert_eq!(listed(pattern).as_deref(), Ok(files), "{pattern}");
        }
    }

    #[test]
    fn a_file_that_is_named_both_by_itself_and_by_its_folder_is_in_a_tree_once() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_str().unwrap();
        let path = join(root, "t.parquet/day=1/0.parquet");
        file_system(root).unwrap().put(&path, b"x").unwrap();

        let found = list_tree(&join(root, "**/*.parquet")).unwrap();

        assert_eq!(found, [(join(root, "t.parquet"), FileInfo { path, bytes: 1, version: None })]);
    }

    #[test]
    fn what_cannot_be_read_is_refused_by_name() {
        for (pattern, message) in [
            ("absent", "cannot read /absent: there is no such file or folder"),
            ("a/*.json", "cannot read /a/*.json: no file matches"),
            ("b", "cannot read /b: /b/c is a folder inside it"),
            ("a/[", "cannot read /a/[: error parsing glob"),
            ("z", "cannot read /z/8.bz2: only gzip and zstd"),
        ] {
            let error = listed(pattern).unwrap_err();
            assert!(error.starts_with(message), "{error}");
        }
        assert!(list("hdfs://host/a").unwrap_err().to_string().contains("cannot use hdfs://host"));
    }
}
