//! How a program talks to the benchmark's runner.

use std::time::Instant;

use firesteel::Result;
use serde_json::{Value, json};

/// Runs `work` once for each line of standard input, and prints its time and its answer. The processes stay up until
/// that input ends, so that the runner can read their memory.
pub fn serve(mut work: impl FnMut(&str) -> Result<Value>) -> Result<()> {
    for request in std::io::stdin().lines() {
        let (request, started) = (request?, Instant::now());
        let answer = work(&request)?;
        println!("{}", json!({"seconds": started.elapsed().as_secs_f64(), "answer": answer}));
    }
    Ok(())
}
