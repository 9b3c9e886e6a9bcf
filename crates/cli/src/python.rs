//! `firesteel python`, and the driver that its `SparkContext` starts.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};
use firesteel_python::{Conf, Program};

use crate::spark_submit::Flags;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// Python's own arguments. The interpreter is PYSPARK_PYTHON, or else python3.
    #[arg(value_name = "ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(Arguments { arguments }: Arguments) -> Result<ExitCode> {
    let words = arguments.iter().map_while(|word| word.to_str()?.strip_prefix('-'));
    // These four take a value, and the first two end the interpreter's options.
    let mut letters = words.flat_map(str::chars).take_while(|letter| !"cmWX-".contains(*letter));
    if let Some(letter) = letters.find(|letter| "EIS".contains(*letter)) {
        bail!("python -{letter} is not supported: it would leave Firesteel out, and pyspark would look for Java");
    }
    firesteel_python::run(&Program { arguments, ..Program::default() })
}

/// `flags` are those in PYSPARK_SUBMIT_ARGS, which classic PySpark gives to the JVM that it starts.
pub fn serve_as_driver(flags: &Flags) -> Result<ExitCode> {
    let defaults = if flags.names_a_program() { flags.all_settings()? } else { Conf::new() };
    firesteel_python::serve_as_driver(defaults)
}
