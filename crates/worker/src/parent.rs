//! The process from which workers are forked. The other end is `parent.py`.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use firesteel_runtime::{Task, TaskError, TaskResult};
use firesteel_storage::Reservation;
use parking_lot::Mutex;
use sendfd::SendWithFd;
use tempfile::TempDir;

use crate::write_package;

const START: &str = "import sys; sys.path[0] = sys.argv[1]; from firesteel_worker import parent; parent.main()";
/// The imports take seconds at worst, and nothing of the user's runs in the parent.
const PATIENCE: Duration = Duration::from_secs(120);

/// What a worker is going to need. The parent imports it first, so that all later workers share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Imports {
    /// Only pyspark.
    Pyspark,
    /// pyarrow and pandas too, which take about 100 MiB.
    Arrow,
}

pub struct Parent {
    process: Mutex<Child>,
    socket: Mutex<BufReader<UnixStream>>,
    /// Holds the package, the program's files and Python's spills.
    _folder: TempDir,
    /// Python's memory counts within the executor's, so less is left for records.
    _reservation: Reservation,
}

impl Parent {
    pub fn start(environment: &BTreeMap<String, String>, task: &Task) -> TaskResult<Arc<Self>> {
        let failed = |error: io::Error| TaskError::Failed(format!("cannot prepare for Python: {error}"));
        let folder = tempfile::Builder::new().prefix("python-").tempdir_in(task.scratch()).map_err(failed)?;
        write_package(folder.path()).map_err(failed)?;
        let (socket, theirs) = UnixStream::pair().map_err(failed)?;
        socket.set_read_timeout(Some(PATIENCE)).map_err(failed)?;

        let python = std::env::var_os("PYSPARK_PYTHON").filter(|name| !name.is_empty()).unwrap_or("python3".into());
        let mut command = Command::new(&python);
        command.args(["-u", "-c", START]).arg(folder.path());
        // A signal for the executor's group must spare it, so that it lives to end its workers.
        command.stdin(OwnedFd::from(theirs)).stdout(io::stderr()).process_group(0);
        // The executor's key is among these.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"FIRESTEEL_")) {
            command.env_remove(name);
        }
        // As in Spark. Each worker's numpy would otherwise start a thread for every core of the node.
        command.env("OMP_NUM_THREADS", std::env::var_os("OMP_NUM_THREADS").unwrap_or("1".into()));
        command.envs(environment).env("SPARK_LOCAL_DIRS", folder.path());
        let process = command.spawn().map_err(|cause| {
            let python = python.display();
            TaskError::fatal(format!(
                "an executor cannot start {python}: {cause}; install Python, or name it in PYSPARK_PYTHON"
            ))
        })?;

        let mut reservation = task.budget().reserve();
        reservation.take_up_to(task.budget().total() / 3);
        let socket = Mutex::new(BufReader::new(socket));
        Ok(Arc::new(Self { process: Mutex::new(process), socket, _folder: folder, _reservation: reservation }))
    }

    pub fn is_running(&self) -> bool {
        matches!(self.process.lock().try_wait(), Ok(None))
    }

    /// Starts a worker that talks on `socket`.
    pub fn fork(self: &Arc<Self>, socket: &UnixStream, imports: Imports) -> TaskResult<Forked> {
        let request = if imports == Imports::Arrow { "fork arrow" } else { "fork pyspark" };
        let answer = self.ask(request, &[socket.as_raw_fd()]);
        let answer = answer.map_err(|error| TaskError::Failed(format!("Python could not start a worker: {error}")))?;
        match answer.parse() {
            Ok(pid) => Ok(Forked { parent: Arc::clone(self), pid: Some(pid) }),
            Err(_) => Err(TaskError::fatal(format!("Python on an executor cannot run a worker: {answer}"))),
        }
    }

    /// Sends a request, and gives the line that answers it.
    fn ask(&self, request: &str, files: &[RawFd]) -> io::Result<String> {
        let mut socket = self.socket.lock();
        let sent = match files {
            [] => socket.get_ref().write(request.as_bytes()),
            files => socket.get_ref().send_with_fd(request.as_bytes(), files),
        };
        let mut answer = String::new();
        let outcome = sent.and_then(|_| socket.read_line(&mut answer));
        if let Ok(1..) = outcome {
            return Ok(answer.trim_end().to_owned());
        }
        // A late answer would be taken for that of the next request.
        let mut process = self.process.lock();
        let _ = process.kill().and_then(|()| process.wait());
        Err(outcome.err().unwrap_or(ErrorKind::UnexpectedEof.into()))
    }
}

impl Drop for Parent {
    fn drop(&mut self) {
        let process = self.process.get_mut();
        let _ = process.kill().and_then(|()| process.wait());
    }
}

/// A worker's process. Dropping this kills it, and whatever it has started.
pub struct Forked {
    pub parent: Arc<Parent>,
    /// It cannot come to mean another process, because the parent reaps a worker only when it is asked to.
    pid: Option<u32>,
}

impl Forked {
    /// How a worker that has closed its socket ended, as Python gives it: a signal is negative.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.parent.ask(&format!("await {}", self.pid.take()?), &[]).ok()?.parse().ok()
    }
}

impl Drop for Forked {
    fn drop(&mut self) {
        let _ = self.pid.map(|pid| self.parent.ask(&format!("kill {pid}"), &[]));
    }
}
