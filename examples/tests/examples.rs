//! The example programs print the right answers, on executor processes.

use std::collections::BTreeMap;
use std::process::Command;

fn run(arguments: &[&str]) -> String {
    let mut example = Command::new(env!("CARGO_BIN_EXE_firesteel-examples"));
    let output = example.args(arguments).args(["--master", "local-cluster[2,1,256]"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

fn lines(totals: BTreeMap<&str, u64>) -> String {
    totals.iter().map(|(name, total)| format!("{name}\t{total}\n")).collect()
}

#[test]
fn wordcount_matches_a_plain_count() {
    let books = std::fs::read_dir("data/books").unwrap().map(|book| std::fs::read_to_string(book.unwrap().path()));
    let books: Vec<_> = books.map(Result::unwrap).collect();
    let mut counts = BTreeMap::new();
    books.iter().flat_map(|book| book.split_whitespace()).for_each(|word| *counts.entry(word).or_default() += 1);
    assert!(counts.len() > 1000);
    assert!(run(&["wordcount", "data/books"]) == lines(counts));
}

#[test]
fn pi_is_close() {
    let estimate: f64 = run(&["pi", "4"]).trim().rsplit(' ').next().unwrap().parse().unwrap();
    assert!((estimate - std::f64::consts::PI).abs() < 0.005, "{estimate}");
}

#[test]
fn join_matches_a_plain_sum() {
    let mut revenue = BTreeMap::new();
    for order in 0..5_000 {
        *revenue.entry(["Brazil", "India", "Kenya", "Norway"][order % 4]).or_default() += order as u64 % 97;
    }
    assert_eq!(run(&["join", "5000"]), lines(revenue));
}
