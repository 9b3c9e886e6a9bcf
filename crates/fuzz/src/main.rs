//! Fuzz targets for the parsers that are our own. `FIRESTEEL_FUZZ_TARGET` picks one.
//!
//! `scripts/fuzz` builds this with libFuzzer. Built plainly, it replays the files that it is given.
#![cfg_attr(all(feature = "libfuzzer", not(test)), no_main)]

mod blocks;
mod event_log;
mod settings;
mod sql;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

struct Target {
    name: &'static str,
    /// Sound inputs to start from.
    seeds: fn() -> Vec<Vec<u8>>,
    /// Says whether the input was accepted. Any panic is a fault.
    run: fn(&[u8]) -> bool,
}

const TARGETS: [Target; 6] =
    [blocks::BLOCK, blocks::INDEX, event_log::TARGET, settings::SETTINGS, settings::MANIFEST, sql::TARGET];

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("FIRESTEEL_FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.into_iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("FIRESTEEL_FUZZ_TARGET must be one of {:?}", TARGETS.map(|target| target.name)))
});

/// The files in one of the repository's folders whose names end with `suffix`.
fn files(folder: &str, suffix: &str) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.to_string_lossy().ends_with(suffix));
    paths.map(|path| fs::read(path).unwrap()).collect()
}

fn sow() {
    let corpus = PathBuf::from(env::var_os("FIRESTEEL_FUZZ_CORPUS").expect("FIRESTEEL_FUZZ_CORPUS should be set"));
    for (number, seed) in (CHOSEN.seeds)().into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    (CHOSEN.run)(input);
});

#[cfg(not(any(feature = "libfuzzer", test)))]
fn main() {
    for path in env::args().skip(1) {
        println!("{path} is {}", if (CHOSEN.run)(&fs::read(&path).unwrap()) { "accepted" } else { "refused" });
    }
}

#[test]
fn each_target_accepts_its_first_seeds_and_refuses_nonsense() {
    for target in TARGETS {
        let seeds = (target.seeds)();
        let accepted = seeds.iter().take(20).filter(|seed| (target.run)(seed)).count();
        assert!(2 * accepted > seeds.len().min(20), "{} accepts only {accepted}", target.name);
        assert!(!(target.run)(b"spark.master=\xff nonsense"), "{}", target.name);
    }
}
