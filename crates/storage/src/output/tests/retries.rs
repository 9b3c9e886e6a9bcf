//! Retries of a program that deletes or moves files by itself.

use super::*;

fn remove(table: &Table, partition: &str) {
    table.files.delete(&Entry::Folder(join(&table.path, partition))).unwrap();
}

#[test]
fn a_write_that_lacks_files_is_neither_skipped_nor_made_again() {
    for mode in [SaveMode::Append, SaveMode::Overwrite] {
        for table in STORES.map(|new| new()) {
            table.save("run", mode, "k=1/a k=2/b").unwrap();
            for (partition, left) in [("k=2", "a"), ("k=1", "")] {
                remove(&table, partition);
                assert_refused(table.save("run", mode, "k=1/a k=2/b"), "deleted or moved");
                assert_eq!(table.rows_for_others(), left);
            }
        }
    }
}

#[test]
fn only_the_runs_own_files_are_missed() {
    for table in STORES.map(|new| new()) {
        table.save("other", SaveMode::Append, "k=1/a").unwrap();
        table.save("run", SaveMode::Append, "k=2/b").unwrap();
        remove(&table, "k=1");
        table.save("run", SaveMode::Append, "k=2/b").unwrap();
        assert_eq!(table.rows(), "b");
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
