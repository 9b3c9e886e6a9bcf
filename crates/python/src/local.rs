//! Outside a cluster, `firesteel` becomes Python, so exit codes, signals and the terminal need no relay.
//!
//! ```text
//! python ─┬─ firesteel python-janitor    removes the workspace if Python is killed
//!         └─ firesteel python-driver     one for each SparkContext, as classic PySpark starts a JVM
//! ```
//!
//! Each helper ends when its standard input does, which is at the latest when Python does.

use std::convert::Infallible;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, dup, dup2_stderr};

use crate::Program;
use crate::control::{self, Ending};
use crate::host::Host;
use crate::settings::{self, Conf};
use crate::workspace::{Mode, Workspace, cannot_start};

/// The hidden subcommand that must call [`serve_as_driver`].
pub const DRIVER_COMMAND: &str = "python-driver";
/// The hidden subcommand that must call [`serve_as_janitor`].
pub const JANITOR_COMMAND: &str = "python-janitor";

pub fn run(program: &Program) -> Result<Infallible> {
    let executable = std::env::current_exe().context("cannot find the firesteel program")?;
    let workspace = Workspace::create()?;
    let janitor = Command::new(&executable)
        .arg0("firesteel")
        .arg(JANITOR_COMMAND)
        .arg(workspace.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // A signal for Python's whole group must spare it.
        .process_group(0)
        .spawn()
        .context("cannot start a helper process")?;
    // What `dup` gives stays open in Python.
    let _lifeline = janitor.stdin.as_ref().map(dup).transpose()?;
    let log = program.merges_streams.then(|| dup(io::stderr())).transpose()?;

    let log_fd = log.as_ref().map(AsRawFd::as_raw_fd);
    let working_folder = program.script.as_ref().map(|_| std::env::current_dir()).transpose()?;
    let mode = Mode::Local { executable, janitor: janitor.id(), log_fd, working_folder };
    let mut command = workspace.command(program, &settings::of_manifest()?, mode)?;
    if program.merges_streams {
        command.stderr(io::stdout());
    }
    let error = command.exec();
    log.map(dup2_stderr).transpose()?;
    Err(error).context(cannot_start(&command))
}

/// Removes a workspace once standard input has ended.
pub fn serve_as_janitor(workspace: &Path) -> Result<ExitCode> {
    io::copy(&mut io::stdin(), &mut io::sink())?;
    std::fs::remove_dir_all(workspace)?;
    Ok(ExitCode::SUCCESS)
}

/// Serves the one `SparkContext` whose control socket is standard input. Its settings overrule `defaults`.
pub fn serve_as_driver(defaults: Conf) -> Result<ExitCode> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let host = Host::new(defaults, settings::of_manifest()?, None);
    match control::serve(&host, &socket) {
        Ending::Stopped { failure } => host.finish(failure),
        // Python was killed. The driver's own handling of SIGTERM finishes a write that is being published.
        Ending::Cut => {
            kill(Pid::this(), Signal::SIGTERM)?;
            loop {
                std::thread::park();
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
