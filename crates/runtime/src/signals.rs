//! The signals that ask a process to end. The first process of a container ignores them unless it listens.

use std::sync::{Arc, LazyLock, Weak};

use parking_lot::{Mutex, MutexGuard};
use tokio::signal::unix::{SignalKind, signal};

/// The exit code for SIGTERM.
pub const TERMINATED: i32 = 143;
/// The exit code for SIGINT.
const INTERRUPTED: i32 = 130;

/// What to do before a signal ends the process. It is called off by dropping it.
pub type ShutdownHook = Arc<dyn Fn() + Send + Sync>;

static SHUTDOWN_HOOKS: Mutex<Vec<Weak<dyn Fn() + Send + Sync>>> = Mutex::new(Vec::new());
/// A handler cannot be removed, so the thread that acts on it lasts as long as the process.
static WATCHER: LazyLock<Result<(), String>> = LazyLock::new(|| watch().map_err(|error| error.to_string()));

static INTERRUPT_HANDLER: Mutex<Option<Box<dyn Fn() + Send>>> = Mutex::new(None);

/// While this lives, SIGINT does not end the process.
#[must_use]
pub struct Interception(());

/// Has SIGINT call `handler` in place of ending the process. A process has one such handler at a time.
pub fn intercept_interrupts(handler: impl Fn() + Send + 'static) -> Interception {
    *INTERRUPT_HANDLER.lock() = Some(Box::new(handler));
    Interception(())
}

impl Drop for Interception {
    fn drop(&mut self) {
        *INTERRUPT_HANDLER.lock() = None;
    }
}

/// Starts listening. The future ends at SIGTERM, SIGINT or SIGHUP, with the exit code that a shell would report.
pub fn termination() -> std::io::Result<impl Future<Output = i32>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => return TERMINATED,
                _ = interrupt.recv() => match &*INTERRUPT_HANDLER.lock() {
                    Some(handler) => handler(),
                    None => return INTERRUPTED,
                },
                Some(()) = async { hangup.as_mut()?.recv().await } => return 129,
            }
        }
    })
}

/// Whether the process was started by `nohup`, which listening would undo.
fn ignores_hangup() -> bool {
    let ignored = crate::process_status::field("SigIgn").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    ignored.is_none_or(|signals| signals & 1 == 1)
}

/// While this lives, a signal waits.
pub struct Hold(MutexGuard<'static, Vec<Weak<dyn Fn() + Send + Sync>>>);

/// From now on those signals end the process. Call it before starting anything that needs a shutdown hook.
pub fn hold() -> Result<Hold, String> {
    let hold = Hold(SHUTDOWN_HOOKS.lock());
    WATCHER.clone().map(|()| hold)
}

impl Hold {
    /// Lets a signal end the process, after `hook` if it is still held.
    pub fn release(mut self, hook: &ShutdownHook) {
        self.0.retain(|hook| hook.strong_count() > 0);
        self.0.push(Arc::downgrade(hook));
    }
}

/// Has those signals end the process, after `hook`. Hooks run in the order in which they were added.
pub fn on_shutdown(hook: impl Fn() + Send + Sync + 'static) -> Result<ShutdownHook, String> {
    let hook: ShutdownHook = Arc::new(hook);
    hold()?.release(&hook);
    Ok(hook)
}

/// Blocks for good if a signal is being acted on, so that the process ends with that signal's code.
pub fn yield_to_exit() {
    drop(SHUTDOWN_HOOKS.lock());
}

fn watch() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let terminated = {
        let _context = runtime.enter();
        termination()?
    };
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        let code = runtime.block_on(terminated);
        // A shutdown hook can wait minutes for a store, so another Ctrl-C ends it. A supervisor may send SIGTERM twice.
        std::thread::spawn(move || {
            let _context = runtime.enter();
            if let Ok(mut interrupts) = signal(SignalKind::interrupt()) {
                runtime.block_on(interrupts.recv());
                std::process::exit(INTERRUPTED)
            }
        });
        let hooks = SHUTDOWN_HOOKS.lock();
        hooks.iter().filter_map(Weak::upgrade).for_each(|hook| hook());
        std::process::exit(code)
    })?;
    Ok(())
}
