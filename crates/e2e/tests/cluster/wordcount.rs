//! The quick start: the same manifest gives the right counts on a cluster and without one.

use std::collections::BTreeMap;
use std::fs;

use crate::harness::{Namespace, firesteel, repository, without_summary};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn the_example_counts_words_on_a_cluster_and_without_one() {
    let expected = count_the_books();
    let namespace = Namespace::create("wordcount");

    namespace.kubectl(&["apply", "-f", "examples/wordcount.yaml"]).run();
    namespace.kubectl(&["wait", "--for=condition=Complete", "sparkjob/wordcount"]).run();
    let log =
        namespace.kubectl(&["logs", "-l", "firesteel.dev/job=wordcount,firesteel.dev/role=driver", "--tail=-1"]).run();
    assert_lines("the driver's log", &without_summary(&log), &expected);

    let output = firesteel(&["run", "examples/wordcount.yaml"]).run();
    assert_lines("the output of firesteel run", &output, &expected);
}

fn count_the_books() -> Vec<String> {
    let mut counts = BTreeMap::<String, u64>::new();
    for book in fs::read_dir(repository().join("examples/data/books")).unwrap() {
        for word in fs::read_to_string(book.unwrap().path()).unwrap().split_whitespace() {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
    }
    assert!(counts.len() > 1000, "the sample books have only {} different words", counts.len());
    counts.iter().map(|(word, count)| format!("{word}\t{count}")).collect()
}

/// Shows the first difference, where comparing the whole would print thousands of lines.
#[track_caller]
fn assert_lines(source: &str, actual: &str, expected: &[String]) {
    let mut actual = actual.lines();
    for (number, line) in (1..).zip(expected) {
        assert_eq!(actual.next(), Some(line.as_str()), "line {number} of {source}");
    }
    assert_eq!(actual.next(), None, "{source} goes on after the last count");
}
