//! Turns a panic in a task into that task's failure, with the panic's message and source line.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::{TaskError, TaskResult};

/// A message is cut here, so that the source line and the advice after it still fit in a job's status.
const MAX_MESSAGE: usize = 2000;

thread_local! {
    static IN_TASK: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
    static ABORTED: Cell<Option<TaskError>> = const { Cell::new(None) };
}

/// Ends the current task with `error`, from inside an iterator that the user's code holds and that therefore cannot
/// return it. Ending the iterator instead would let that code act on part of its input as if it were all. The task
/// fails even if the user's code catches the unwinding.
pub fn abort_task(error: TaskError) -> ! {
    ABORTED.set(ABORTED.take().or(Some(error.clone())));
    panic::resume_unwind(Box::new(error))
}

pub fn catch<T>(body: impl FnOnce() -> TaskResult<T>) -> TaskResult<T> {
    install_hook();
    IN_TASK.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    IN_TASK.set(false);
    let last_panic = LAST_PANIC.take();
    if let Some(error) = ABORTED.take() {
        return Err(error);
    }
    outcome.unwrap_or_else(|payload| match payload.downcast::<TaskError>() {
        Ok(error) => Err(*error),
        Err(_) => {
            Err(TaskError::Failed(last_panic.unwrap_or_else(|| "it panicked on a thread that it started".into())))
        }
    })
}

fn install_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if IN_TASK.get() {
                let message = panic.payload_as_str().unwrap_or("(no message)");
                let message = &message[..message.floor_char_boundary(MAX_MESSAGE)];
                let place = panic.location().map_or_else(String::new, |place| format!(" at {place}"));
                LAST_PANIC.set(Some(format!("panicked{place}: {message}")));
            }
            // The driver logs a task's panic. It is printed here too only if it would be lost, or for its backtrace.
            if !IN_TASK.get() || cfg!(panic = "abort") || std::env::var("RUST_BACKTRACE").is_ok_and(|on| on != "0") {
                previous(panic);
            }
        }));
    });
}
