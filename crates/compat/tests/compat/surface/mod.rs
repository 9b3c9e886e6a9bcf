//! Everything that users may rely on, one fact a line, compared with the lists in `surface`.

mod cluster;
mod commands;
mod library;
mod servers;

use std::collections::BTreeSet;
use std::{env, fs};

use crate::harness::root;

/// Regenerating only ever adds lines, so that nothing can leave a list by accident.
#[track_caller]
fn compare(list: &str, today: impl IntoIterator<Item = String>) {
    let path = root().join(format!("crates/compat/surface/{list}.txt"));
    let today: BTreeSet<String> = today.into_iter().collect();
    let listed: BTreeSet<String> = fs::read_to_string(&path).unwrap().lines().map(str::to_owned).collect();
    let gone: Vec<_> = listed.difference(&today).collect();
    assert!(gone.is_empty(), "users may rely on these lines of {list}.txt, which no longer hold: {gone:#?}");
    if env::var_os("FIRESTEEL_REGENERATE").is_some() {
        fs::write(path, today.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    } else {
        let new: Vec<_> = today.difference(&listed).collect();
        assert!(new.is_empty(), "to promise these for good, run this test with FIRESTEEL_REGENERATE=1: {new:#?}");
    }
}
