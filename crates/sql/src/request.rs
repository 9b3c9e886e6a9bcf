//! What a front end says of a command, apart from the command itself.

use std::sync::Arc;

use bytes::Bytes;

use crate::Cancellation;

/// Who asks for a command, and how it is stopped.
#[derive(Clone, Default)]
pub struct Request {
    /// The call in the user's program, such as `show at job.py:12`. It names the command's jobs and stages.
    pub call_site: Option<Arc<str>>,
    /// The job group.
    pub group: Option<Arc<str>>,
    /// What tasks need to run the program's Python functions.
    pub job_properties: Bytes,
    /// Stops the command, and the reading of its rows.
    pub cancellation: Cancellation,
}
