//! Starts the one process that holds all the stand-ins.

use std::net::{IpAddr, Ipv4Addr};
use std::pin::Pin;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use firesteel_runtime::backend::{BackendLink, CREDENTIALS_ENV, EXECUTOR_ENV, Order, SchedulerBackend};
use firesteel_scheduler::ExecutorId;

pub struct StandIns {
    /// Set when the process has started.
    pub pid: Arc<AtomicU32>,
}

impl SchedulerBackend for StandIns {
    fn driver_address(&self) -> IpAddr {
        Ipv4Addr::LOCALHOST.into()
    }

    fn run(self: Box<Self>, mut link: BackendLink) -> Pin<Box<dyn Future<Output = Result<(), String>> + Send>> {
        Box::pin(async move {
            let mut process = Command::new("/proc/self/exe")
                .args(std::env::args_os().skip(1))
                .env(EXECUTOR_ENV, link.launcher.environment(ExecutorId(1), "the stand-ins"))
                .env(CREDENTIALS_ENV, link.launcher.credentials())
                .stdin(Stdio::null())
                .spawn()
                .map_err(|error| format!("cannot start the stand-ins: {error}"))?;
            self.pid.store(process.id(), Relaxed);
            let outcome = loop {
                match link.orders.recv().await {
                    Some(Order::Confirm(reply)) => drop(reply.send(Ok(()))),
                    Some(Order::Remove(executor, loss)) => {
                        break Err(format!("lost stand-in {executor}: {}", loss.message));
                    }
                    None => break Ok(()),
                }
            };
            let ended = process.kill().and_then(|()| process.wait());
            outcome.and(ended.map(drop).map_err(|error| format!("cannot stop the stand-ins: {error}")))
        })
    }
}
