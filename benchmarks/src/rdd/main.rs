//! Runs each line of standard input as a job: its name, a space, and its input's path or size.

mod by_hand;
mod inputs;
mod jobs;
#[path = "../passes.rs"]
mod passes;

use firesteel::{Error, Result, SparkContext};
use serde_json::Value;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [mode, kind, size, path] if mode == "generate" => inputs::generate(kind, number(size)?, path),
        [mode] if mode == "by-hand" => passes::serve(|request| by_hand::word_count(split(request)?.1)),
        [mode] if mode == "pi" => firesteel::run(jobs::pi),
        _ => firesteel::run(|sc| passes::serve(|request| run(sc, request))),
    }
}

fn number<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::msg(format!("{text:?} is not a size")))
}

fn split(request: &str) -> Result<(&str, &str)> {
    request.split_once(' ').ok_or_else(|| Error::msg(format!("{request:?} names no input")))
}

fn run(sc: &SparkContext, request: &str) -> Result<Value> {
    match split(request)? {
        ("wordcount", path) => jobs::word_count(sc, path),
        ("sort", path) => jobs::sort(sc, path),
        ("pagerank", path) => jobs::page_rank(sc, path),
        ("kmeans", path) => jobs::k_means(sc, path),
        ("tasks", count) => Ok(jobs::empty_tasks(sc, number(count)?)?.into()),
        ("jobs", count) => {
            Ok((0..number::<u32>(count)?).map(|_| jobs::empty_tasks(sc, 1)).sum::<Result<u64>>()?.into())
        }
        ("wide", width) => jobs::wide_shuffle(sc, number(width)?),
        (other, _) => Err(Error::msg(format!("there is no job called {other}"))),
    }
}
