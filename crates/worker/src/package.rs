//! The Python packages, which are embedded so that they cannot differ from the binary in version.

use std::path::Path;
use std::{fs, io};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../package/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "delta/__init__.py",
    "delta/_builders.py",
    "delta/_requests.py",
    "delta/_sql.py",
    "delta/exceptions.py",
    "delta/pip_utils.py",
    "delta/tables.py",
    "firesteel_worker/__init__.py",
    "firesteel_worker/accumulators.py",
    "firesteel_worker/batches.py",
    "firesteel_worker/call.py",
    "firesteel_worker/coercions.py",
    "firesteel_worker/columns.py",
    "firesteel_worker/lines.py",
    "firesteel_worker/parent.py",
    "firesteel_worker/pickle_files.py",
    "firesteel_worker/program.py",
    "firesteel_worker/rdds.py",
    "firesteel_worker/rows.py",
    "firesteel_worker/scalars.py",
    "firesteel_worker/serving.py",
    "firesteel_worker/settings.py",
    "firesteel_worker/table_functions.py",
];

/// Makes `firesteel_worker` and `delta` importable from a folder. The driver's Python needs the first too, to pickle its
/// classes by name.
pub fn write_package(folder: &Path) -> io::Result<()> {
    ["delta", "firesteel_worker"].iter().try_for_each(|package| fs::create_dir_all(folder.join(package)))?;
    FILES.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}
