use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use super::*;
use crate::files::{Entry, FileInfo, FileSystem, Upload, file_system, join};
use crate::input::{self, Lines, Split};
use crate::{Compression, Error, Result};

/// A driver's view of the files, which ends for good after so many changes, as if the driver were killed.
struct Mortal {
    files: Arc<dyn FileSystem>,
    changes_left: AtomicI32,
}

impl Mortal {
    fn change(&self) -> Result<&dyn FileSystem> {
        if self.changes_left.fetch_sub(1, SeqCst) > 0 { Ok(&*self.files) } else { Err(Error::Refused("killed".into())) }
    }
}

impl FileSystem for Mortal {
    fn stat(&self, path: &str) -> Result<Option<Entry>> {
        self.files.stat(path)
    }
    fn list(&self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Entry>> {
        self.files.list(folder, wanted)
    }
    fn open(&self, file: &FileInfo, start: u64, end: u64) -> Result<Box<dyn BufRead>> {
        self.files.open(file, start, end)
    }
    fn create(&self, path: &str) -> Result<Box<dyn Upload>> {
        self.change()?.create(path)
    }
    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        self.change()?.put(path, content)
    }
    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.change()?.rename(from, to)
    }
    fn delete(&self, entry: &Entry) -> Result<()> {
        self.change()?.delete(entry)
    }
    fn prune(&self, folder: &str) {
        self.change().iter().for_each(|files| files.prune(folder));
    }
}

struct Folder(String, #[expect(dead_code, reason = "held for its drop")] tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let parent = tempfile::tempdir().unwrap();
        Self(join(parent.path().to_str().unwrap(), "out"), parent)
    }

    /// Saves one line in each partition, with a second attempt at each that is never published.
    fn save(&self, run: &str, ordinal: u32, mode: SaveMode, lines: &str, changes: i32) -> Result<()> {
        let files = Arc::new(Mortal { files: file_system(&self.0)?, changes_left: changes.into() });
        let id = WriteId {
            run: run.into(),
            may_be_retried: true,
            ordinal,
            failed: vec![],
            source: "save at main.rs:1".into(),
        };
        let Some(write) = Publication::begin(files, &self.0, mode, id, &|| Ok(()))? else { return Ok(()) };
        let mut staged = Vec::new();
        for (partition, line) in (0..).zip(lines.chars()) {
            let [zombie, winner] = [1, 2].map(|attempt| {
                let mut writer = PartWriter::new(&write.staging(), partition, attempt, "", Some(Compression::Gzip));
                writer.write(format!("{line}\n").as_bytes()).and_then(|()| writer.finish()).unwrap()
            });
            drop(zombie);
            staged.extend(winner);
        }
        write.publish(&staged.into_iter().collect(), &|| Ok(()))
    }

    fn lines(&self) -> String {
        let mut all = Vec::new();
        for file in input::list(&self.0).unwrap_or_default() {
            let mut lines = Lines::open(&Split::whole(file), 100).unwrap();
            while let Some(line) = lines.next_line().unwrap() {
                all.extend(line);
            }
        }
        all.sort();
        String::from_utf8(all).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        std::path::Path::new(&self.0).join(name).exists()
    }
}

const FOREVER: i32 = i32::MAX;

#[test]
fn a_driver_killed_at_any_step_is_finished_by_its_retry_with_no_row_twice() {
    for (mode, before, after) in
        [(SaveMode::ErrorIfExists, "", "xyz"), (SaveMode::Append, "ab", "abxyz"), (SaveMode::Overwrite, "ab", "xyz")]
    {
        let mut deaths = 0;
        for (first, second) in (0..16).flat_map(|first| [0, 1, 2, 4, 7, FOREVER].map(|second| (first, second))) {
            let folder = Folder::new();
            if !before.is_empty() {
                folder.save("old", 0, mode, before, FOREVER).unwrap();
            }
            for changes in [first, second] {
                deaths += u32::from(folder.save("run", 0, mode, "xyz", changes).is_err());
                let lines = folder.lines();
                assert!(!folder.has("_SUCCESS") || lines == after || lines == before && !before.is_empty(), "{lines}");
                assert!(lines.starts_with(before) || lines.ends_with("xyz"), "old data went too soon: {lines}");
            }
            folder.save("run", 0, mode, "xyz", FOREVER).unwrap();
            assert_eq!((folder.lines().as_str(), folder.has("_SUCCESS")), (after, true), "{mode:?} {first} {second}");
        }
        assert!(deaths > 60 && Folder::new().save("run", 0, mode, "xyz", 15).is_ok(), "the steps were not all covered");
    }
}

#[test]
fn a_retry_skips_each_write_that_was_made_and_makes_the_rest() {
    let folder = Folder::new();
    for writes in [&["a", "b"][..], &["a", "b", "c"]] {
        for (ordinal, lines) in (0..).zip(writes) {
            folder.save("run", ordinal, SaveMode::Append, lines, FOREVER).unwrap();
        }
    }
    assert_eq!(folder.lines(), "abc");
    assert!(!folder.has("_temporary"));
}

#[test]
fn another_run_cannot_mark_an_interrupted_write_as_complete() {
    // Its record is written in both cases. In the first, the old `_SUCCESS` is still there.
    for changes in [2, 4] {
        let folder = Folder::new();
        folder.save("old", 0, SaveMode::Append, "a", FOREVER).unwrap();
        folder.save("killed", 0, SaveMode::Append, "xyz", changes).unwrap_err();
        match folder.save("next", 0, SaveMode::Append, "b", FOREVER) {
            Ok(()) => assert_eq!((changes, folder.lines().as_str()), (2, "ab")),
            Err(error) => {
                assert!(error.to_string().contains("spark.firesteel.runId=killed") && !folder.has("_SUCCESS"))
            }
        }
        folder.save("last", 0, SaveMode::Overwrite, "c", FOREVER).unwrap();
        assert_eq!((folder.lines().as_str(), folder.has(".firesteel-write-killed.json")), ("c", false));
    }
}

#[test]
fn a_fence_that_refuses_leaves_the_folder_as_it_was() {
    let folder = Folder::new();
    let id = WriteId { run: "run".into(), may_be_retried: false, ordinal: 0, failed: vec![], source: String::new() };
    let write = Publication::begin(file_system("/").unwrap(), &folder.0, SaveMode::Overwrite, id, &|| Ok(()));
    write.unwrap().unwrap().publish(&Staged::default(), &|| Err(Error::Refused("replaced".into()))).unwrap_err();
    assert!(!folder.has(""));
}

#[test]
fn a_driver_that_is_replaced_while_it_publishes_leaves_the_rest_to_its_successor() {
    for fences_passed in 1..5 {
        let (folder, files) = (Folder::new(), file_system("/").unwrap());
        files.put(&join(&folder.0, "part-00000"), b"old\n").unwrap();
        let id = WriteId { run: "run".into(), may_be_retried: true, ordinal: 0, failed: vec![], source: String::new() };
        let write = Publication::begin(files, &folder.0, SaveMode::Overwrite, id, &|| Ok(())).unwrap().unwrap();
        let asked = std::cell::Cell::new(0);
        let fence = || match asked.replace(asked.get() + 1) < fences_passed {
            true => Ok(()),
            false => Err(Error::Refused("replaced".into())),
        };

        write.publish(&Staged::default(), &fence).unwrap_err();

        assert_eq!((folder.has("part-00000"), folder.has("_SUCCESS")), (fences_passed < 4, false));
    }
}

#[test]
fn a_record_of_version_1_is_finished() {
    let (folder, files) = (Folder::new(), file_system("/").unwrap());
    let record = r#"{"version":1,"run":"run","ordinal":0,"source":"save at main.rs:1",
        "pending":{"moves":[["_temporary/run.t/part-00000-attempt-2","part-00000-t"]],"deletes":["part-00000"]}}"#;
    for (name, content) in
        [(".firesteel-write-run.json", record), ("_temporary/run.t/part-00000-attempt-2", "n\n"), ("part-00000", "o\n")]
    {
        files.put(&join(&folder.0, name), content.as_bytes()).unwrap();
    }
    folder.save("run", 0, SaveMode::Overwrite, "unused", FOREVER).unwrap();
    assert_eq!((folder.lines().as_str(), folder.has("_SUCCESS")), ("n", true));

    files
        .put(&join(&folder.0, ".firesteel-write-run.json"), record.replace("[\"part-00000\"]", "[\"../x\"]").as_bytes())
        .unwrap();
    assert!(folder.save("run", 0, SaveMode::Overwrite, "", FOREVER).unwrap_err().to_string().contains("not inside"));
}
