//! In a driver pod, `firesteel` is the one driver, and Python is its child.

use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Error, Result};
use firesteel_api::protocol::LAUNCH_ENV;
use firesteel_kubernetes::Cluster;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::host::Host;
use crate::settings::Conf;
use crate::workspace::{Mode, Workspace, cannot_start};
use crate::{Program, control};

/// How long the program's own handler for SIGTERM may take. The driver needs the rest of the pod's grace period.
const TERMINATION_WAIT: Duration = Duration::from_secs(10);

struct Outcome {
    code: u8,
    failure: Option<String>,
}

pub fn run(program: &Program, cluster: Cluster) -> Result<ExitCode> {
    // Python inherits the streams, so this comes first.
    cluster.relay_log().map_err(Error::msg)?;
    let host = Arc::new(Host::new(Conf::new(), cluster.settings(), Some(cluster.clone())));
    match supervise(program, &cluster, &host) {
        Ok(Outcome { code, failure }) => {
            host.finish(failure);
            Ok(ExitCode::from(code))
        }
        Err(error) => {
            host.finish(Some(format!("{error:#}")));
            Err(error)
        }
    }
}

fn supervise(program: &Program, cluster: &Cluster, host: &Arc<Host>) -> Result<Outcome> {
    let workspace = Workspace::create()?;
    let socket = workspace.path().join("control");
    let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    let mut command = workspace.command(program, &cluster.settings(), Mode::Pod { socket })?;
    command.env_remove(LAUNCH_ENV);
    if !program.files.is_empty() {
        // Spark puts them in a cluster's working folder, and programs open them there by name.
        command.current_dir(workspace.files());
    }
    let host = Arc::clone(host);
    std::thread::Builder::new().name("control".into()).spawn(move || {
        for socket in listener.incoming().map_while(Result::ok) {
            let host = Arc::clone(&host);
            std::thread::spawn(move || control::serve(&host, &socket));
        }
    })?;

    let mut python = command.spawn().with_context(|| cannot_start(&command))?;
    let pid = Pid::from_raw(python.id().cast_signed());
    let (running, ended) = mpsc::channel::<()>();
    let ended = Mutex::new(ended);
    let cluster = cluster.clone();
    let folder = workspace.path().to_owned();
    let _hook = firesteel_runtime::on_shutdown(move || {
        let _ = kill(pid, Signal::SIGTERM);
        let _ = ended.lock().recv_timeout(TERMINATION_WAIT);
        // The process ends without dropping the workspace.
        let _ = std::fs::remove_dir_all(&folder);
        cluster.report_end(Err("the driver was told to stop by a signal"));
    })
    .map_err(Error::msg)?;
    let status = python.wait()?;
    drop(running);
    // A program that was told to stop has not finished its work, even if it exits with 0.
    firesteel_runtime::yield_to_exit();
    Ok(outcome(status, workspace.failure()))
}

fn outcome(status: ExitStatus, exception: Option<String>) -> Outcome {
    match (status.code(), status.signal().unwrap_or_default()) {
        (Some(0), _) => Outcome { code: 0, failure: None },
        (Some(code), _) => {
            let failure = exception.unwrap_or_else(|| format!("the Python program exited with code {code}"));
            Outcome { code: code as u8, failure: Some(failure) }
        }
        (None, signal) => {
            let advice = if signal == Signal::SIGKILL as i32 { "; it may need more of spec.driver.memory" } else { "" };
            let failure = format!("the Python program was killed by signal {signal}{advice}");
            Outcome { code: 128 + signal as u8, failure: Some(failure) }
        }
    }
}
