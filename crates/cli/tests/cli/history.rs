//! `firesteel history` takes only the settings that it honours.

use std::process::Command;

#[test]
fn a_setting_with_no_effect_is_refused() {
    let arguments = ["history", "no-such-folder", "--conf", "spark.ui.retainedJobs=5", "--conf", "spark.ui.port=80"];
    let output = Command::new(env!("CARGO_BIN_EXE_firesteel")).args(arguments).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.starts_with("error: spark.ui.port has no effect here"), "{error}");
}
