//! A socket to a Python process. Each part that is sent on it is its length in eight bytes, and then its bytes.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use firesteel_runtime::Task;

/// How often a task that waits for Python looks whether it has been cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(100);
const WASTE_BYTES: usize = 1 << 16;

/// Every call fails once its task has been told to stop.
pub struct Line(UnixStream);

impl Line {
    /// A line, and its other end.
    pub fn pair() -> io::Result<(Self, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(CANCEL_CHECK))?;
        ours.set_write_timeout(Some(CANCEL_CHECK))?;
        Ok((Self(ours), theirs))
    }

    pub fn send(&self, part: &[u8], task: &Task) -> io::Result<()> {
        for bytes in [&(part.len() as u64).to_le_bytes(), part] {
            self.transfer(bytes.len(), task, |mut socket, done| socket.write(&bytes[done..]))?;
        }
        Ok(())
    }

    pub fn fill(&self, bytes: &mut [u8], task: &Task) -> io::Result<()> {
        self.transfer(bytes.len(), task, |mut socket, done| socket.read(&mut bytes[done..]))
    }

    pub fn receive(&self, length: usize, task: &Task) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.fill(&mut bytes, task).map(|()| bytes)
    }

    pub fn skip(&self, length: usize, task: &Task) -> io::Result<()> {
        let mut waste = vec![0; WASTE_BYTES];
        self.transfer(length, task, |mut socket, done| socket.read(&mut waste[..WASTE_BYTES.min(length - done)]))
    }

    /// Whether the other end is open, and has nothing to say.
    pub fn is_quiet(&self) -> bool {
        let heard = self.0.set_nonblocking(true).and_then(|()| (&self.0).read(&mut [0]));
        heard.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) && self.0.set_nonblocking(false).is_ok()
    }

    /// Repeats `step`, which is told how many bytes have been moved, until they all have.
    fn transfer(
        &self,
        total: usize,
        task: &Task,
        mut step: impl FnMut(&UnixStream, usize) -> io::Result<usize>,
    ) -> io::Result<()> {
        let mut done = 0;
        while done < total {
            task.check_killed().or(Err(ErrorKind::ConnectionAborted))?;
            match step(&self.0, done) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(bytes) => done += bytes,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
