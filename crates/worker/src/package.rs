//! The Python package, which is embedded so that it cannot differ from the binary in version.

use std::path::Path;
use std::{fs, io};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../package/firesteel_worker/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "__init__.py",
    "accumulators.py",
    "batches.py",
    "call.py",
    "coercions.py",
    "columns.py",
    "lines.py",
    "parent.py",
    "pickle_files.py",
    "program.py",
    "rdds.py",
    "rows.py",
    "scalars.py",
    "serving.py",
    "settings.py",
    "table_functions.py",
];

/// Makes `firesteel_worker` importable from a folder. The driver's Python needs it too, to pickle its classes by name.
pub fn write_package(folder: &Path) -> io::Result<()> {
    let package = folder.join("firesteel_worker");
    fs::create_dir_all(&package)?;
    FILES.iter().try_for_each(|(name, text)| fs::write(package.join(name), text))
}
