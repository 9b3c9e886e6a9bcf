//! The example programs print the right answers, on executor processes.

#[path = "../src/random.rs"]
mod random;

use std::collections::BTreeMap;
use std::process::Command;

fn run(arguments: &[&str]) -> String {
    let mut example = Command::new(env!("CARGO_BIN_EXE_firesteel-examples"));
    let output = example.args(arguments).args(["--master", "local-cluster[2,1,256]"]).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(log.starts_with("finished in ") && log.lines().count() == 1, "{log}");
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
    let expected = lines(counts);
    assert!(run(&["wordcount", "data/books"]) == expected);

    let out = tempfile::tempdir().unwrap();
    assert_eq!(run(&["wordcount", "data/books", out.path().to_str().unwrap()]), "");
    let parts = (0..).map_while(|part| std::fs::read_to_string(out.path().join(format!("part-{part:05}"))).ok());
    assert!(parts.collect::<String>() == expected);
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

#[test]
fn sort_finds_its_records_in_order() {
    assert_eq!(run(&["sort", "20000"]), "20000 records are in order\n");
}

#[test]
fn pagerank_matches_a_plain_loop() {
    let mut ranks = vec![1.0; 200];
    for _ in 0..30 {
        let mut sums = vec![0.0; 200];
        (0..2000).for_each(|link| {
            sums[(random::fraction(link).powi(3) * 200.0) as usize] += ranks[link as usize / 10] / 10.0
        });
        ranks = sums.iter().map(|sum| 0.15 + 0.85 * sum).collect();
    }
    let mut best: Vec<(usize, f64)> = ranks.into_iter().enumerate().collect();
    best.sort_by(|a, b| b.1.total_cmp(&a.1));
    let expected: String = best[..10].iter().map(|(page, rank)| format!("{page}\t{rank:.4}\n")).collect();
    assert_eq!(run(&["pagerank", "200", "30"]), expected);
}

#[test]
fn kmeans_finds_the_centres_that_the_points_were_made_around() {
    let expected = ["10.0", "20.0", "30.0", "40.0"].map(|middle| [middle; 10].join("\t") + "\n").concat();
    assert_eq!(run(&["kmeans", "20000", "3"]), expected);
}
