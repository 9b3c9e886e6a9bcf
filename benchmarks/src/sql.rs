//! Runs each line of standard input as a SQL script.

mod passes;

use serde_json::Value;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> firesteel::Result<()> {
    firesteel::run(|sc| passes::serve(|script| Ok(sc.sql(script)?.collect::<Vec<Value>>()?.into())))
}
