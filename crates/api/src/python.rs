//! `spec.python`: a PySpark program, and the command that runs it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::InvalidSpec;
use crate::job::MAX_SCRIPT_BYTES;
use crate::validation::check_script;

const SCRIPT_OR_FILE: &str = "give either script or file";

/// A PySpark program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "has(self.script) != has(self.file)", "message": SCRIPT_OR_FILE}]))]
pub struct Python {
    /// The program's text, of up to 127 KiB. Give either this or file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MAX_SCRIPT_BYTES))]
    pub script: Option<String>,

    /// The program's path in the image or in a volume, or its URL in an object store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub file: Option<String>,

    /// The .py, .zip and .egg files that the program may import. Each is a path or a URL, with no comma.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"^[^,]+$")))]
    pub py_files: Vec<String>,

    /// Files that the program finds by name with SparkFiles.get. Each is a path or a URL, with no comma.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"^[^,]+$")))]
    pub files: Vec<String>,
}

impl Python {
    /// All of the command but the program's arguments. A script travels in a variable.
    pub(crate) fn command(&self) -> Vec<String> {
        let mut command = Vec::from(["firesteel", "spark-submit", "--from-manifest"].map(String::from));
        for (flag, paths) in [("--py-files", &self.py_files), ("--files", &self.files)] {
            if !paths.is_empty() {
                command.push(format!("{flag}={}", paths.join(",")));
            }
        }
        command.extend(self.file.clone());
        command.push("--".into());
        command
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidSpec> {
        match (&self.script, &self.file) {
            (Some(script), None) => check_script("spec.python.script", script)?,
            (None, Some(file)) if file.starts_with('-') => {
                return Err(InvalidSpec::new("spec.python.file", format!("would be read as a flag; write ./{file}")));
            }
            (None, Some(_)) => {}
            _ => return Err(InvalidSpec::new("spec.python", SCRIPT_OR_FILE)),
        }
        for (field, paths) in [("pyFiles", &self.py_files), ("files", &self.files)] {
            if let Some(index) = paths.iter().position(|path| path.is_empty() || path.contains(',')) {
                let problem = "must be one path or URL, with no comma";
                return Err(InvalidSpec::new(format!("spec.python.{field}[{index}]"), problem));
            }
        }
        Ok(())
    }
}
