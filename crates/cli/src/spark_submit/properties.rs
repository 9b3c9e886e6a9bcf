//! Files of settings, such as spark-defaults.conf, which are in Java's properties format.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The spark-defaults.conf that spark-submit would read, if there is one.
pub fn defaults_file() -> Option<PathBuf> {
    let folder = std::env::var_os("SPARK_CONF_DIR").map(PathBuf::from);
    let folder = folder.or_else(|| Some(Path::new(&std::env::var_os("SPARK_HOME")?).join("conf")))?;
    Some(folder.join("spark-defaults.conf")).filter(|file| file.is_file())
}

pub fn read(file: &Path) -> Result<Vec<(String, String)>> {
    let context = || format!("cannot read the settings in {}", file.display());
    let text = std::fs::read_to_string(file).with_context(context)?;
    let mut settings = Vec::new();
    let mut entries = java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    entries.read_into(|key, value| settings.push((key, value.trim().to_owned()))).with_context(context)?;
    Ok(settings)
}
