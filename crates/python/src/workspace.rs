//! The private folder that holds our Python package and a program's files, and the command that starts Python on it.

use std::fs::{self, Permissions};
use std::os::fd::RawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use firesteel_api::protocol::PYTHON_ENV;
use firesteel_storage::files::{StoreSettings, canonical, configure};
use serde::Serialize;
use tempfile::TempDir;

use crate::settings::{self, Conf};
use crate::{Program, Script, files};

/// The variable that holds a [`Launch`].
const LAUNCH_ENV: &str = "FIRESTEEL_LAUNCHER";

macro_rules! embedded {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../package/", $path)))),*] };
}

const PACKAGE: &[(&str, &str)] = embedded![
    "sitecustomize.py",
    "firesteel_launcher/__init__.py",
    "firesteel_launcher/arguments.py",
    "firesteel_launcher/client.py",
    "firesteel_launcher/context.py",
    "firesteel_launcher/control.py",
    "firesteel_launcher/dataframe.py",
    "firesteel_launcher/hadoop.py",
    "firesteel_launcher/importing.py",
    "firesteel_launcher/java.py",
    "firesteel_launcher/jvm.py",
    "firesteel_launcher/launch.py",
    "firesteel_launcher/log4j.py",
    "firesteel_launcher/patching.py",
    "firesteel_launcher/rdd_actions.py",
    "firesteel_launcher/rdd_bridges.py",
    "firesteel_launcher/rdd_lineage.py",
    "firesteel_launcher/rdd_requests.py",
    "firesteel_launcher/rdd_steps.py",
    "firesteel_launcher/session.py",
    "firesteel_launcher/shared_variables.py",
    "firesteel_launcher/shipping.py",
    "firesteel_launcher/sql_context.py",
    "firesteel_launcher/threads.py",
    "firesteel_launcher/udf.py",
];

/// How Python gets a driver.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Mode {
    /// It starts one for each `SparkContext`.
    Local {
        executable: PathBuf,
        /// The process that removes the workspace if Python is killed.
        janitor: u32,
        /// The real standard error, if Python's own goes to standard output.
        log_fd: Option<RawFd>,
        /// Where spark-submit was called. Its JVM would stay there, whatever the program does.
        working_folder: Option<PathBuf>,
    },
    /// It connects to its parent.
    Pod { socket: PathBuf },
}

/// What `launch.py` reads.
#[derive(Serialize)]
struct Launch<'a> {
    folder: &'a Path,
    pid: u32,
    settings: &'a Conf,
    #[serde(flatten)]
    mode: Mode,
}

pub struct Workspace(TempDir);

impl Workspace {
    pub fn create() -> Result<Self> {
        let scratch = std::env::var("SPARK_LOCAL_DIRS").unwrap_or_default();
        let parent = scratch.split(',').find(|dir| !dir.is_empty()).map_or_else(std::env::temp_dir, PathBuf::from);
        let create = || {
            fs::create_dir_all(&parent)?;
            let mut builder = tempfile::Builder::new();
            builder.prefix("firesteel-python-").permissions(Permissions::from_mode(0o700));
            let folder = builder.tempdir_in(std::path::absolute(&parent)?)?;
            fs::create_dir(folder.path().join("files"))?;
            fs::create_dir_all(folder.path().join("package/firesteel_launcher"))?;
            PACKAGE.iter().try_for_each(|(name, text)| fs::write(folder.path().join("package").join(name), text))?;
            firesteel_worker::write_package(&folder.path().join("package"))?;
            std::io::Result::Ok(Self(folder))
        };
        create().with_context(|| format!("cannot make a temporary folder in {}", parent.display()))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The root of `SparkFiles`.
    pub fn files(&self) -> PathBuf {
        self.path().join("files")
    }

    /// The last lines of the exception that ended the program, if one did.
    pub fn failure(&self) -> Option<String> {
        fs::read_to_string(self.path().join("failure")).ok()
    }

    /// Fetches the program's files, and gives the command that runs it. `manifest` is a SparkJob's settings.
    pub fn command(&self, program: &Program, manifest: &Conf, mode: Mode) -> Result<Command> {
        let mut given = program.settings.clone();
        given.extend(manifest.clone());
        settings::check(&given)?;
        configure(&StoreSettings::new(&given)?);

        let mut search_path = vec![self.path().join("package"), self.files()];
        for file in &program.files {
            fetch(file, &self.files())?;
        }
        for file in &program.py_files {
            let fetched = fetch(file, &self.files())?;
            if fetched.extension().is_none_or(|extension| extension != "py") {
                search_path.push(fetched);
            }
        }
        let inherited = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
        search_path.extend(inherited.iter().flat_map(std::env::split_paths));

        let variable = std::env::var_os("PYSPARK_PYTHON").filter(|name| !name.is_empty());
        let interpreter = given.get("spark.pyspark.python").map(Into::into).or(variable);
        let mut command = Command::new(interpreter.unwrap_or_else(|| "python3".into()));
        if let Some(script) = &program.script {
            command.arg(self.locate(script)?).env("PYTHONUNBUFFERED", "YES").env_remove("PYSPARK_SUBMIT_ARGS");
        }
        let launch = Launch { folder: self.path(), pid: std::process::id(), settings: &program.settings, mode };
        command.args(&program.arguments);
        command.env("PYTHONPATH", std::env::join_paths(search_path)?);
        command.env(LAUNCH_ENV, serde_json::to_string(&launch)?);
        command.env_remove(PYTHON_ENV);
        // As under Spark. A string must have one hash here and in every worker, or an RDD's keys would scatter.
        command.env("PYTHONHASHSEED", "0");
        Ok(command)
    }

    /// A local script stays where it is, since it may import its neighbours.
    fn locate(&self, script: &Script) -> Result<PathBuf> {
        let folder = self.path().join("app");
        fs::create_dir(&folder)?;
        match script {
            Script::Inline(text) => {
                let path = folder.join("script.py");
                fs::write(&path, text)?;
                Ok(path)
            }
            Script::File(name) => {
                let path = PathBuf::from(canonical(without_local_scheme(name))?);
                if !path.is_absolute() {
                    return fetch(name, &folder);
                }
                ensure!(path.exists(), "cannot run {name}: there is no such file");
                Ok(path)
            }
        }
    }
}

/// Why Python could not be started.
pub fn cannot_start(command: &Command) -> String {
    format!("cannot start {}; install Python, or name it in PYSPARK_PYTHON", command.get_program().display())
}

/// In Spark, `local:` names a file that is in the image already.
fn without_local_scheme(path: &str) -> &str {
    path.strip_prefix("local://").or_else(|| path.strip_prefix("local:")).unwrap_or(path)
}

/// Copies `PATH` or `PATH#NAME` into a folder.
fn fetch(file: &str, folder: &Path) -> Result<PathBuf> {
    let (source, alias) = file.split_once('#').map_or((file, None), |(source, alias)| (source, Some(alias)));
    let source = canonical(without_local_scheme(source))?;
    let name = Path::new(alias.unwrap_or(&source)).file_name().with_context(|| format!("{file} names no file"))?;
    let target = folder.join(name);
    files::copy(&source, &target.to_string_lossy()).with_context(|| format!("cannot fetch {file}"))?;
    Ok(target)
}
