//! Turns a path that a user gave into the files that it names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::snapshot::{Names, Snapshot};
use crate::files::{
    Entry, FileInfo, FileSystem, both, canonical, file_system, in_parallel, is_hidden, is_local, join, on_threads,
    parent, relative, resolved, split_root,
};
use crate::foreign::ForeignTable;
use crate::output::{Attempt, WritesAhead};
use crate::{Error, Result, compression};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_DEPTH: usize = 32;
/// How many paths in object stores are listed at once. Each may take many threads of its own.
const PATHS_AT_ONCE: usize = 16;

/// The files that a file's path, a folder's path or a glob named at one time, in name order, each of them once.
///
/// A name that starts with `_` or `.` is read only if it is spelt out.
#[derive(Debug)]
pub struct Listing {
    patterns: Vec<Pattern>,
    depth: Depth,
    files: Vec<FileInfo>,
    /// For each file, the outermost folder that was named.
    roots: Vec<String>,
    /// The folders among the listed ones that have a log of writes.
    logs: Vec<String>,
    /// For each file that several of the paths name, how many do.
    repeated: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Depth {
    /// A folder inside a folder that is named is an error.
    Flat,
    Tree,
}

/// What to make of a path that names nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    IsError,
    IsEmpty,
}

#[derive(Clone, Debug)]
struct Pattern {
    /// As the user wrote it.
    written: String,
    path: String,
}

/// What one pattern names.
struct Listed {
    /// Each file, after the outermost folder that was named.
    files: Vec<(String, FileInfo)>,
    logs: Vec<String>,
}

/// The paths in a list. A comma inside a glob's braces or brackets separates none.
pub fn comma_separated(patterns: &str) -> Vec<&str> {
    let mut depth = 0;
    patterns
        .split(|c| {
            depth += i32::from(matches!(c, '{' | '[')) - i32::from(matches!(c, '}' | ']'));
            c == ',' && depth == 0
        })
        .collect()
}

impl Listing {
    /// The files that are named, and those directly in the folders that are. Several paths may be joined by commas.
    /// Naming nothing that exists is an error.
    pub fn flat(patterns: &str) -> Result<Self> {
        let pieces = comma_separated(patterns);
        let list = |pieces: &[&str]| {
            let patterns = pieces.iter().map(|piece| Pattern::new(piece)).collect::<Result<_>>()?;
            Self::new(patterns, Depth::Flat, Missing::IsError, &file_system)
        };
        // A comma is a part of a name, if there is such a name.
        match list(&[patterns]) {
            Err(_) if pieces.len() > 1 => list(&pieces),
            whole => whole,
        }
    }

    /// The files at any depth below what is named. Naming nothing that exists is an error.
    pub fn tree(pattern: &str) -> Result<Self> {
        Self::trees([pattern])
    }

    /// Like [`tree`](Self::tree), for several paths.
    pub fn trees<'p>(patterns: impl IntoIterator<Item = &'p str>) -> Result<Self> {
        Self::new(
            patterns.into_iter().map(Pattern::new).collect::<Result<_>>()?,
            Depth::Tree,
            Missing::IsError,
            &file_system,
        )
    }

    /// Like [`tree`](Self::tree), for a path that need not exist yet.
    pub fn tree_or_empty(pattern: &str) -> Result<Self> {
        Self::trees_or_empty([pattern])
    }

    /// Like [`trees`](Self::trees), for paths that need not exist.
    pub fn trees_or_empty<'p>(patterns: impl IntoIterator<Item = &'p str>) -> Result<Self> {
        Self::new(
            patterns.into_iter().map(Pattern::new).collect::<Result<_>>()?,
            Depth::Tree,
            Missing::IsEmpty,
            &file_system,
        )
    }

    /// Stands for a folder whose own log says which files count. It has none of them.
    pub fn of_logged_table(folder: &str) -> Result<Self> {
        Ok(Self {
            patterns: vec![Pattern::new(folder)?],
            depth: Depth::Tree,
            files: Vec::new(),
            roots: Vec::new(),
            logs: Vec::new(),
            repeated: BTreeMap::new(),
        })
    }

    #[cfg(test)]
    pub(crate) fn tree_through(files: &Arc<dyn FileSystem>, pattern: &str) -> Result<Self> {
        Self::new(vec![Pattern::new(pattern)?], Depth::Tree, Missing::IsEmpty, &|_| Ok(Arc::clone(files)))
    }

    fn new(
        patterns: Vec<Pattern>,
        depth: Depth,
        missing: Missing,
        connect: &(dyn Fn(&str) -> Result<Arc<dyn FileSystem>> + Sync),
    ) -> Result<Self> {
        let by_path = |a: &(String, FileInfo), b: &(String, FileInfo)| (&a.1.path, &a.0).cmp(&(&b.1.path, &b.0));
        let mut found = Vec::new();
        let mut logs = BTreeSet::new();
        let threads = if patterns.iter().all(|pattern| is_local(&pattern.path)) { 1 } else { PATHS_AT_ONCE };
        for mut listed in
            on_threads(threads, &patterns, |pattern| pattern.list(&connect(&pattern.path)?, depth, missing))?
        {
            // `**/*.parquet` can name both a folder and the files in it.
            listed.files.sort_by(by_path);
            listed.files.dedup_by(|a, b| a.1.path == b.1.path);
            found.extend(listed.files);
            logs.extend(listed.logs);
        }
        found.sort_by(by_path);
        let repeats = found.chunk_by(|a, b| a.1.path == b.1.path).filter(|same| same.len() > 1);
        let repeated = repeats.map(|same| (same[0].1.path.clone(), same.len())).collect();
        found.dedup_by(|a, b| a.1.path == b.1.path);
        let (roots, files) = found.into_iter().unzip();
        Ok(Self { patterns, depth, files, roots, logs: logs.into_iter().collect(), repeated })
    }

    /// What the same paths name now.
    pub(crate) fn again(&self) -> Result<Self> {
        Self::new(self.patterns.clone(), self.depth, Missing::IsEmpty, &file_system)
    }

    /// The listing as the first attempt of a run had it at this point, if that went on to change it. The files that it
    /// added are left out. Those that it deleted are back, as [files that cannot be opened](FileInfo::gone).
    pub fn as_first_seen(&self, attempt: &Attempt<'_>) -> Result<Option<Self>> {
        let Some(first) = self.logs.first() else { return Ok(None) };
        let later = in_parallel(&*file_system(first)?, &self.logs, |root| attempt.writes_ahead(root))?;
        if later.iter().all(WritesAhead::is_empty) {
            return Ok(None);
        }
        let mut found = Vec::new();
        for (root, file) in self.files_with_roots() {
            let real = resolved(&file.path);
            let is_unknown =
                later.iter().flat_map(|writes| &writes.forgotten).any(|folder| relative(&real, folder).is_some());
            if is_unknown || !later.iter().any(|writes| writes.added.contains(&real)) {
                found.push((root.to_owned(), if is_unknown { FileInfo::gone(&file.path) } else { file.clone() }));
            }
        }
        let mut paths: BTreeSet<_> = found.iter().map(|(_, file)| file.path.clone()).collect();
        for pattern in &self.patterns {
            let (base, globs) = pattern.split();
            let real_base = resolved(&base);
            for inside in later.iter().flat_map(|writes| &writes.removed).filter_map(|path| relative(path, &real_base))
            {
                let names: Vec<_> = inside.split('/').collect();
                let path = join(&base, inside);
                if !inside.is_empty() && reaches(&globs, &names) && paths.insert(path.clone()) {
                    found.push((base.clone(), FileInfo::gone(&path)));
                }
            }
        }
        let (roots, files) = found.into_iter().unzip();
        let repeated = self.repeated.clone();
        Ok(Some(Self { patterns: self.patterns.clone(), depth: self.depth, files, roots, logs: Vec::new(), repeated }))
    }

    /// The files.
    pub fn files(&self) -> &[FileInfo] {
        &self.files
    }

    /// How many of the paths name one of the files.
    pub fn times_named(&self, file: &FileInfo) -> usize {
        self.repeated.get(&file.path).copied().unwrap_or(1)
    }

    /// Each file, after the outermost folder that was named.
    pub fn files_with_roots(&self) -> impl Iterator<Item = (&str, &FileInfo)> {
        self.roots.iter().map(String::as_str).zip(&self.files)
    }

    /// Whether a write to this canonical folder could change it.
    pub fn overlaps(&self, folder: &str) -> bool {
        let overlaps = |base: &str, globs: &[&str], folder: &str| match relative(folder, base) {
            Some(inside) => reaches(globs, &inside.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>()),
            None => relative(base, folder).is_some(),
        };
        self.patterns.iter().any(|pattern| {
            let (base, globs) = pattern.split();
            overlaps(&base, &globs, folder) || overlaps(&resolved(&base), &globs, &resolved(folder))
        })
    }
}

/// Whether these parts of a pattern can name a file in the folder that has these `names` on its way.
fn reaches(globs: &[&str], names: &[&str]) -> bool {
    match (globs, names) {
        (_, []) => true,
        ([], _) => !names.iter().any(|name| is_hidden(name)),
        (["**", rest @ ..], [name, inner @ ..]) => reaches(rest, names) || !is_hidden(name) && reaches(globs, inner),
        ([glob, rest @ ..], [name, inner @ ..]) => {
            let matches = |glob: globset::Glob| Names::Matching(glob.compile_matcher()).include(name);
            (glob == name || globset::Glob::new(glob).is_ok_and(matches)) && reaches(rest, inner)
        }
    }
}

impl Pattern {
    fn new(written: &str) -> Result<Self> {
        Ok(Self { written: written.to_owned(), path: canonical(written)? })
    }

    fn refusal(&self, why: impl std::fmt::Display) -> Error {
        Error::Refused(format!("cannot read {}: {why}", self.written))
    }

    /// The path up to its first part with a wildcard, and the parts from there.
    fn split(&self) -> (String, Vec<&str>) {
        let (root, rest) = split_root(&self.path);
        let mut parts: Vec<&str> = rest.split('/').filter(|part| !part.is_empty()).collect();
        let globs = parts.split_off(parts.iter().take_while(|part| !part.contains(WILDCARDS)).count());
        let root = if root.is_empty() { "/" } else { root };
        (parts.iter().fold(root.to_owned(), |base, part| join(&base, part)), globs)
    }

    fn list(&self, files: &Arc<dyn FileSystem>, depth: Depth, missing: Missing) -> Result<Listed> {
        let literal = files.stat(&self.path)?;
        let base = if literal.is_some() { self.path.clone() } else { self.split().0 };
        let walk = |snapshot: &mut Snapshot| {
            let named = match &literal {
                Some(entry) => vec![entry.clone()],
                None if self.written.contains(WILDCARDS) => self.expand(snapshot)?,
                None => Vec::new(),
            };
            if named.is_empty() && missing == Missing::IsError {
                let is_glob = self.written.contains(WILDCARDS);
                let why = if is_glob { "no file matches" } else { "there is no such file or folder" };
                return Err(Error::NotFound { path: self.written.clone(), why });
            }
            let found = self.descend(snapshot, named, depth)?;
            snapshot.check_plain(&base, found.iter().map(|(_, file)| file))?;
            Ok(Listed { files: found, logs: snapshot.logs() })
        };
        // A file that is named by itself is read as it is.
        let lists_folders = match &literal {
            Some(entry) => matches!(entry, Entry::Folder(_)),
            None => self.written.contains(WILDCARDS),
        };
        let around = || if lists_folders { ForeignTable::around(&**files, &base) } else { Ok(None) };
        let (listed, around) = both(&**files, || Snapshot::take(files, &self.written, walk), around);
        let listed = listed?;
        around?.map_or(Ok(()), |table| table.check_owns_none(listed.files.iter().map(|(_, file)| file)))?;
        Ok(listed)
    }

    fn descend(&self, snapshot: &mut Snapshot, named: Vec<Entry>, depth: Depth) -> Result<Vec<(String, FileInfo)>> {
        let root = |entry: &Entry| match entry {
            Entry::Folder(folder) => folder.clone(),
            Entry::File(file) => parent(&file.path).unwrap_or_default().to_owned(),
        };
        let mut level: Vec<_> = named.into_iter().map(|entry| (root(&entry), entry)).collect();
        let mut found = Vec::new();
        for levels_above in 0..MAX_DEPTH {
            let mut roots = Vec::new();
            let mut folders = Vec::new();
            for (root, entry) in level {
                match entry {
                    Entry::File(file) if depth == Depth::Flat => {
                        found.push((root, compression::of(&file.path).map(|_| file)?))
                    }
                    Entry::File(file) => found.push((root, file)),
                    Entry::Folder(inner) if depth == Depth::Flat && levels_above > 0 => {
                        return Err(self.refusal(format!(
                            "{inner} is a folder inside it; to read those too, end the path with /**"
                        )));
                    }
                    Entry::Folder(folder) => {
                        roots.push(root);
                        folders.push(folder);
                    }
                }
            }
            if folders.is_empty() {
                return Ok(found);
            }
            if levels_above > 0 {
                snapshot.list_partitions_ahead(&folders)?;
            }
            let inside = roots.into_iter().zip(snapshot.list(&folders, &Names::Visible)?);
            level = inside
                .flat_map(|(root, entries)| entries.into_iter().map(move |entry| (root.clone(), entry)))
                .collect();
        }
        Err(self.refusal(format!("its folders are nested more than {MAX_DEPTH} deep")))
    }

    /// Matches one part of the path at a time, so that only the folders that could hold a match are listed.
    fn expand(&self, snapshot: &mut Snapshot) -> Result<Vec<Entry>> {
        let (base, mut parts) = self.split();
        parts.extend(parts.ends_with(&["**"]).then_some("*"));
        let mut matched = vec![Entry::Folder(base)];
        for part in &parts {
            let mut folders: Vec<String> = matched.drain(..).filter_map(into_folder).collect();
            if *part == "**" {
                while !folders.is_empty() {
                    let inner = snapshot.list(&folders, &Names::Visible)?.concat().into_iter().filter_map(into_folder);
                    matched.extend(folders.into_iter().map(Entry::Folder));
                    // A link such as `latest` would lead to the same files twice.
                    folders = inner.filter(|inner| !std::path::Path::new(inner).is_symlink()).collect();
                }
                continue;
            }
            let glob = globset::Glob::new(part).map_err(|error| self.refusal(error))?;
            matched = snapshot.list(&folders, &Names::Matching(glob.compile_matcher()))?.concat();
        }
        // `**` has been through the folders already.
        matched.retain(|entry| !parts.ends_with(&["**", "*"]) || matches!(entry, Entry::File(_)));
        Ok(matched)
    }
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
        let names = "top.txt a/1.txt a/2.csv a/_SUCCESS a/.1.crc b/3.txt b/c/4.txt _temporary/5.txt .git/6.txt x[1]/7.txt z/8.xz";
        for name in names.split(' ').filter(|name| pattern.starts_with('z') || !name.starts_with('z')) {
            file_system(root).unwrap().put(&join(root, name), b"x").unwrap();
        }
        if pattern.ends_with("**") {
            std::os::unix::fs::symlink("c", join(root, "b/latest")).unwrap();
        }
        let listing = Listing::flat(&join(root, &pattern.replace("ROOT", root)));
        let listing = listing.map_err(|error| error.to_string().replace(root, ""))?;
        Ok(listing.files().iter().map(|file| &file.path[root.len() + 1..]).collect::<Vec<_>>().join(" "))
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

        let found = Listing::tree(&join(root, "**/*.parquet")).unwrap();

        let found: Vec<_> = found.files_with_roots().map(|(root, file)| (root, file.path.as_str())).collect();
        assert_eq!(found, [(join(root, "t.parquet").as_str(), path.as_str())]);
    }

    #[test]
    fn any_folder_of_another_formats_data_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_str().unwrap();
        for name in
            "delta/_delta_log/0.json delta/ab/a ice/metadata/v1.metadata.json ice/data/01/a ice/notes/a".split(' ')
        {
            file_system(root).unwrap().put(&join(root, name), b"x").unwrap();
        }
        std::os::unix::fs::symlink("delta/ab", join(root, "link")).unwrap();
        let list = |pattern: &str| Listing::tree(&join(root, pattern));

        for (pattern, kind) in [
            ("delta/ab", "Delta"),
            ("link", "Delta"),
            ("ice", "Iceberg"),
            ("ice/data/01", "Iceberg"),
            ("i*", "Iceberg"),
        ] {
            assert!(list(pattern).unwrap_err().to_string().contains(kind), "{pattern}");
        }
        for pattern in ["delta/_delta_log", "ice/metadata", "ice/notes"] {
            assert_eq!(list(pattern).unwrap().files().len(), 1, "{pattern}");
        }
    }

    #[test]
    fn a_write_overlaps_a_listing_only_if_it_can_change_it() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_str().unwrap();
        file_system(root).unwrap().put(&join(root, "in/x/1.csv"), b"x").unwrap();
        std::os::unix::fs::symlink("in", join(root, "link")).unwrap();
        for (pattern, overlapping, apart) in [
            ("in", ["in", "in/k=1", "link/new"], ["inner", "in/_watermark", "out"]),
            ("in/*.csv", ["in", "in/t.csv", ""], ["in/out", "in/.t.csv", "out"]),
            ("i*/**/k=1", ["in", "in/a/b", "it/k=1/c"], ["out", "in/_a/b", "in/k=1/_c"]),
            ("in/x/../y", ["in", "in/y", "link/y/k=1"], ["in/z", "out", "y"]),
        ] {
            let listing = Listing::tree_or_empty(&join(root, pattern)).unwrap();
            let overlaps = |folder| listing.overlaps(&canonical(&join(root, folder)).unwrap());
            assert_eq!((overlapping.map(overlaps), apart.map(overlaps)), ([true; 3], [false; 3]), "{pattern}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_refused_by_name() {
        for (pattern, message) in [
            ("absent", "cannot read /absent: there is no such file or folder"),
            ("a/*.json", "cannot read /a/*.json: no file matches"),
            ("b", "cannot read /b: /b/c is a folder inside it"),
            ("a/[", "cannot read /a/[: error parsing glob"),
            ("z", "cannot read /z/8.xz: only gzip, zstd and bzip2"),
        ] {
            let error = listed(pattern).unwrap_err();
            assert!(error.starts_with(message), "{error}");
        }
        assert!(Listing::flat("hdfs://host/a").unwrap_err().to_string().contains("cannot use hdfs://host"));
    }

    #[test]
    fn files_that_only_another_formats_log_can_vouch_for_are_refused() {
        for (log, kind) in
            [("_delta_log", "a Delta table"), ("_spark_metadata", "a streaming query"), (".hoodie", "Hudi")]
        {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path().to_str().unwrap();
            for name in [&format!("t/{log}/0.json"), "t/day=1/a.parquet", "plain/data/b.parquet"] {
                file_system(root).unwrap().put(&join(root, name), b"x").unwrap();
            }
            let count = |pattern: &str| Listing::tree(&join(root, pattern)).map(|listing| listing.files().len());

            for pattern in ["t", "t/day=1", "t/*/*.parquet", "**/*.parquet"] {
                let error = count(pattern).unwrap_err().to_string();
                assert!(error.contains(&join(root, "t as plain files")) && error.contains(kind), "{pattern}: {error}");
            }
            for pattern in ["t/day=1/a.parquet", "*/data", &format!("*/{log}/*.json")] {
                assert_eq!(count(pattern).unwrap(), 1, "{pattern}");
            }
        }
    }
}
