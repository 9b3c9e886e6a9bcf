//! The label that a thread puts on its jobs, by which they can be cancelled.

use std::cell::RefCell;
use std::sync::Arc;

thread_local! {
    static GROUP: RefCell<Option<Arc<str>>> = const { RefCell::new(None) };
}

/// The group of the jobs that this thread submits.
pub fn current() -> Option<Arc<str>> {
    GROUP.with_borrow(Clone::clone)
}

struct Restore(Option<Arc<str>>);

impl Drop for Restore {
    fn drop(&mut self) {
        GROUP.set(self.0.take());
    }
}

/// Calls `body` with this thread in `group`.
pub fn within<R>(group: &str, body: impl FnOnce() -> R) -> R {
    let _restore = Restore(GROUP.replace(Some(group.into())));
    body()
}
