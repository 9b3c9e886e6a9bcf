//! Results on standard output.

use std::io::{self, BufWriter, ErrorKind, Write};

/// Prints lines. A reader that has seen enough, such as `head`, is no error.
pub fn lines(lines: impl IntoIterator<Item = String>) -> firesteel::Result<()> {
    let mut out = BufWriter::new(io::stdout());
    match lines.into_iter().try_for_each(|line| writeln!(out, "{line}")).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome?),
    }
}
