//! The program that the cluster tests submit, with a subcommand for each scenario.
//!
//! It and the test talk through a folder that every pod shares with the host; see [`checkpoint`].

mod checkpoint;
mod distinct;
mod locality;
mod panicking;
mod shuffle;

const USAGE: &str =
    "usage: firesteel-e2e (shuffle PARTITIONS NUMBERS KEYS | locality PARTITIONS NODE | distinct INPUT | panicking)";

fn main() -> firesteel::Result<()> {
    firesteel::run(|sc| match sc.args().iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["shuffle", partitions, numbers, keys] => shuffle::run(sc, parse(partitions)?, parse(numbers)?, parse(keys)?),
        ["locality", partitions, node] => locality::run(sc, parse(partitions)?, node),
        ["distinct", input] => distinct::run(sc, input),
        ["panicking"] => panicking::run(sc),
        _ => Err(firesteel::Error::msg(USAGE)),
    })
}

fn parse<T: std::str::FromStr>(number: &str) -> firesteel::Result<T> {
    number.parse().map_err(|_| firesteel::Error::msg(format!("{number:?} is not a count; {USAGE}")))
}
