//! A Python process that runs `worker.py`. Its standard input is a socket, so that a function may print.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use firesteel_runtime::{Task, TaskError};
use firesteel_types::{SparkError, error, size_limit};
use parking_lot::Mutex;

use crate::exec_error::{ExecError, Result};

/// How often a task that waits for its worker looks whether it has been cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(100);
const WASTE_BYTES: usize = 1 << 16;
const SIGKILL: i32 = 9;

/// A task holds at most one worker, so there are never more of them than slots.
static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

pub struct Worker {
    process: Child,
    socket: UnixStream,
}

pub enum Reply {
    /// An Arrow stream of one column.
    Results(Vec<u8>),
    /// The results were thrown away. The operator can ask again for fewer rows.
    TooLarge(SparkError),
    /// A traceback.
    Exception(String),
}

impl Worker {
    /// An idle worker, or else a new one.
    pub fn acquire(task: &Task) -> Result<Self> {
        let mut idle = IDLE.lock();
        idle.retain_mut(|worker| matches!(worker.process.try_wait(), Ok(None)));
        let reused = idle.pop();
        drop(idle);
        reused.map_or_else(|| Self::start(task), Ok)
    }

    /// Leaves the worker for another task.
    pub fn release(self) {
        IDLE.lock().push(self);
    }

    fn start(task: &Task) -> Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(CANCEL_CHECK))?;
        socket.set_write_timeout(Some(CANCEL_CHECK))?;
        let python = std::env::var_os("PYSPARK_PYTHON").filter(|name| !name.is_empty()).unwrap_or("python3".into());
        let mut command = Command::new(&python);
        command.args(["-u", "-c", include_str!("worker.py")]).arg(task.scratch());
        command.stdin(OwnedFd::from(theirs)).stdout(io::stderr());
        // The executor's key is among these.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"FIRESTEEL_")) {
            command.env_remove(name);
        }
        let process = command.spawn().map_err(|cause| {
            error!(
                "an executor cannot start {}: {cause}; install Python, or name it in PYSPARK_PYTHON",
                python.display()
            )
        })?;
        Ok(Self { process, socket })
    }

    /// Sends a request and waits for its reply. Each part of either is its length in eight bytes, and then its bytes.
    pub fn exchange(&mut self, request: [&[u8]; 3], task: &Task) -> Result<Reply> {
        let line = Line { socket: &self.socket, task };
        let sent = request.into_iter().try_for_each(|part| line.send(part));
        match sent.and_then(|()| line.reply()) {
            Err(ExecError::Task(TaskError::Failed(_))) => Err(self.crash().into()),
            outcome => outcome,
        }
    }

    /// Why the worker has closed its socket.
    fn crash(&mut self) -> TaskError {
        // It may be between closing its files and ending, and a signal of ours would hide its own cause.
        for _ in 0..20 {
            let Ok(Some(status)) = self.process.try_wait() else {
                std::thread::sleep(CANCEL_CHECK);
                continue;
            };
            let advice =
                if status.signal() == Some(SIGKILL) { "; it may need more of the executor's memory" } else { "" };
            return TaskError::Failed(format!("a Python worker ended in the middle of a task ({status}){advice}"));
        }
        TaskError::Failed("a Python worker closed its socket in the middle of a task".into())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// A worker's socket, on which a task waits only until it is cancelled.
struct Line<'a> {
    socket: &'a UnixStream,
    task: &'a Task,
}

impl Line<'_> {
    fn send(&self, part: &[u8]) -> Result<()> {
        for bytes in [&(part.len() as u64).to_le_bytes(), part] {
            self.transfer(bytes.len(), |mut socket, done| socket.write(&bytes[done..]))?;
        }
        Ok(())
    }

    fn reply(&self) -> Result<Reply> {
        let traceback = self.receive(self.length()?)?;
        let length = self.length()?;
        if !traceback.is_empty() {
            return Ok(Reply::Exception(String::from_utf8_lossy(&traceback).into_owned()));
        }
        let Err(error) = size_limit::check("a Python function", length) else {
            return self.receive(length).map(Reply::Results);
        };
        let mut waste = vec![0; WASTE_BYTES];
        self.transfer(length, |mut socket, done| socket.read(&mut waste[..WASTE_BYTES.min(length - done)]))?;
        Ok(Reply::TooLarge(error))
    }

    fn length(&self) -> Result<usize> {
        let mut bytes = [0; 8];
        self.transfer(bytes.len(), |mut socket, done| socket.read(&mut bytes[done..]))?;
        Ok(u64::from_le_bytes(bytes) as usize)
    }

    fn receive(&self, length: usize) -> Result<Vec<u8>> {
        let mut part = vec![0; length];
        self.transfer(length, |mut socket, done| socket.read(&mut part[done..]))?;
        Ok(part)
    }

    /// Repeats `step`, which is told how many bytes have been moved, until they all have.
    fn transfer(&self, total: usize, mut step: impl FnMut(&UnixStream, usize) -> io::Result<usize>) -> Result<()> {
        let mut done = 0;
        while done < total {
            self.task.check_killed()?;
            match step(self.socket, done) {
                Ok(0) => return Err(io::Error::from(ErrorKind::UnexpectedEof).into()),
                Ok(bytes) => done += bytes,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
