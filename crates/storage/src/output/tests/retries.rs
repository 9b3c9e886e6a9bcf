//! Retries of a program that deletes or moves files by itself.

use super::*;

fn remove(table: &Table, partition: &str) {
    table.files.delete(&Entry::Folder(join(&table.path, partition))).unwrap();
}

fn nth(table: &Table, ordinal: u32, mode: SaveMode, rows: &str) -> Result<()> {
    let mut job = Job::new(table, "run", mode, rows);
    job.id.ordinal = ordinal;
    job.run(&table.files)
}

#[test]
fn an_append_whose_files_are_all_gone_is_made_again_once() {
    for table in STORES.map(|new| new()) {
        table.save("other", SaveMode::Append, "k=1/a").unwrap();
        table.save("run", SaveMode::Append, "k=2/b k=2/c").unwrap();
        remove(&table, "k=2");
        for _ in 0..2 {
            table.save("run", SaveMode::Append, "k=2/b k=2/c").unwrap();
            assert_eq!(table.rows(), "abc");
        }
    }
}

#[test]
fn an_append_that_is_partly_gone_is_refused() {
    for table in STORES.map(|new| new()) {
        table.save("run", SaveMode::Append, "k=1/a k=2/b").unwrap();
        remove(&table, "k=2");
        assert_refused(table.save("run", SaveMode::Append, "k=1/a k=2/b"), "deleted or moved");
        assert_eq!(table.rows(), "a");
    }
}

#[test]
fn an_overwrite_that_lacks_files_is_made_again_with_what_followed_it() {
    for table in STORES.map(|new| new()) {
        for _ in 0..2 {
            nth(&table, 0, SaveMode::Overwrite, "k=1/a k=2/b").unwrap();
            nth(&table, 1, SaveMode::Append, "k=3/c").unwrap();
            assert_eq!(table.rows(), "abc");
            remove(&table, "k=2");
        }
    }
}

#[test]
fn files_that_a_later_write_replaced_are_not_missed() {
    for table in STORES.map(|new| new()) {
        table.save("run", SaveMode::Append, "k=1/a").unwrap();
        table.save("other", SaveMode::Overwrite, "k=1/z").unwrap();
        table.save("run", SaveMode::Append, "k=1/a").unwrap();
        assert_eq!(table.rows(), "z");
    }
}
