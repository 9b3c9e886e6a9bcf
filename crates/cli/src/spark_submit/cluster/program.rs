//! Brings a program and its files within reach of the pods.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail};
use firesteel_api::{MAX_SCRIPT_BYTES, Python};
use firesteel_storage::files;

pub const UPLOAD_PATH: &str = "spark.kubernetes.file.upload.path";

pub struct Program {
    pub python: Python,
    pub uploads: Vec<Upload>,
    /// This submission's own folder in an object store.
    upload_folder: Option<String>,
}

/// A file of this machine that the pods will read from an object store.
pub struct Upload {
    pub from: String,
    pub to: String,
}

enum Place<'a> {
    /// On this machine.
    Here(&'a str),
    /// In the image, in a volume or in an object store.
    WithinReach(&'a str),
}

impl<'a> Place<'a> {
    fn of(url: &'a str) -> Result<Self> {
        if let Some(path) = url.strip_prefix("local:") {
            return Ok(Self::WithinReach(path.strip_prefix("//").unwrap_or(path)));
        }
        if let Some(path) = url.strip_prefix("file:") {
            return Ok(Self::Here(path.strip_prefix("//").unwrap_or(path)));
        }
        if !url.contains("://") {
            return Ok(Self::Here(url));
        }
        // This refuses a scheme that no pod could read.
        files::canonical(url)?;
        Ok(Self::WithinReach(url))
    }
}

impl Program {
    /// Reads the script if it is on this machine, and uploads nothing yet.
    pub fn new(app: &str, py_files: &[String], files: &[String], upload_path: Option<String>) -> Result<Self> {
        let upload_folder = upload_path.as_deref().map(upload_folder).transpose()?;
        let mut program = Self { python: Python::default(), uploads: Vec::new(), upload_folder };
        program.python.script = inline_script(app)?;
        if program.python.script.is_none() {
            program.python.file = Some(program.reach(app)?);
        }
        program.python.py_files = py_files.iter().map(|url| program.reach(url)).collect::<Result<_>>()?;
        program.python.files = files.iter().map(|url| program.reach(url)).collect::<Result<_>>()?;
        Ok(program)
    }

    /// Where the pods will find a file.
    fn reach(&mut self, url: &str) -> Result<String> {
        // In Spark, `#NAME` gives a file another name.
        let (url, alias) = url.split_at(url.find('#').unwrap_or(url.len()));
        let path = match Place::of(url)? {
            Place::WithinReach(path) => return Ok(format!("{path}{alias}")),
            Place::Here(path) => path,
        };
        let metadata = fs::metadata(path).with_context(|| format!("cannot read {path}"))?;
        let Some(name) = Path::new(path).file_name().filter(|_| metadata.is_file()) else {
            bail!("{path} is not a file; pack a folder of modules as a .zip");
        };
        let Some(folder) = &self.upload_folder else {
            bail!(
                "{path} is on this machine, where the pods cannot read it: set {UPLOAD_PATH} to a folder in an object \
                 store, or put it in the image and write local:///PATH"
            );
        };
        // Two files may have one name.
        let to = files::join(folder, &format!("{}/{}", self.uploads.len(), name.display()));
        self.uploads.push(Upload { from: path.to_owned(), to: to.clone() });
        Ok(format!("{to}{alias}"))
    }

    pub fn upload(&self) -> Result<()> {
        for upload in &self.uploads {
            upload.copy().with_context(|| format!("cannot copy {} to {}", upload.from, upload.to))?;
        }
        Ok(())
    }
}

impl Upload {
    fn copy(&self) -> Result<()> {
        let mut object = files::file_system(&self.to)?.create(&self.to)?;
        io::copy(&mut File::open(&self.from)?, &mut object)?;
        Ok(object.finish()?)
    }
}

fn upload_folder(path: &str) -> Result<String> {
    let path = files::canonical(path).with_context(|| format!("cannot use {UPLOAD_PATH}"))?;
    if !path.contains("://") {
        bail!("{UPLOAD_PATH} must be in an object store, and {path} is on this machine");
    }
    Ok(files::join(&path, &format!("spark-upload-{}", files::unique_name())))
}

/// The text of a program that is on this machine, and that `spec.python.script` can hold.
fn inline_script(app: &str) -> Result<Option<String>> {
    let Place::Here(path) = Place::of(app)? else { return Ok(None) };
    let bytes = fs::read(path).with_context(|| format!("cannot read {path}"))?;
    let fits = |text: &String| (1..=MAX_SCRIPT_BYTES).contains(&text.len()) && !text.contains('\0');
    let script = String::from_utf8(bytes).ok().filter(fits);
    if script.is_none() {
        eprintln!("note: {path} cannot go in the manifest, which takes 1 to {MAX_SCRIPT_BYTES} bytes of UTF-8");
    }
    Ok(script)
}
