//! Starts and stops a driver, with its backend and its listeners.

use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use super::Driver;
use super::backups::Backups;
use super::inbox::{Inbox, Message};
use super::main_loop::{Backend, MainLoop};
use crate::backend::{BackendLink, Launcher, Processes, SchedulerBackend, Threads, Wanted};
use crate::event::Listener;
use crate::log::LogListener;
use crate::progress::ProgressListener;
use crate::settings::Master;
use crate::signals::ShutdownHook;
use crate::transport::{self, Credentials};
use crate::{Error, Progress, Result, Settings, shipping, signals};

/// More threads than this would only wait for the one loop.
const MAX_NETWORK_THREADS: u32 = 8;

/// A running driver. Dropping it fails any job that is still active and removes the executors.
pub struct Application {
    driver: Driver,
    stop: Arc<dyn Fn() + Send + Sync>,
    _shutdown_hook: ShutdownHook,
}

impl Application {
    /// Starts a driver on `cluster`, or else where `spark.master` says. At SIGTERM or SIGINT it finishes any write that
    /// is being published, removes its executors, calls `on_signal`, and ends the process.
    pub fn start(
        settings: Settings,
        cluster: Option<Box<dyn SchedulerBackend>>,
        listeners: Vec<Box<dyn Listener>>,
        on_signal: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self> {
        settings.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        tracing::info!("starting {}", settings.app_name);
        settings.configure_stores();
        let backups = Backups::start(&settings).map_err(Error::msg)?;
        let signals = signals::hold().map_err(Error::msg)?;
        let (inbox, messages) = Inbox::new();
        let driver = Driver::new(inbox.clone(), settings.clone());
        let threads = 1 + settings.driver_cores.min(MAX_NETWORK_THREADS) as usize;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
        let main_loop = {
            let _context = runtime.enter();
            assemble(settings, cluster, backups, listeners, &inbox)
        };
        let running = match main_loop {
            Ok(main_loop) => runtime.spawn(main_loop.run(messages)),
            Err(cause) => {
                runtime.shutdown_background();
                return Err(Error::msg(cause));
            }
        };
        // The runtime ends on a thread of its own, since the caller may be inside another.
        let thread = std::thread::Builder::new().name("driver".into()).spawn(move || {
            // A panic in the loop has been printed already, and its jobs' callers have been told.
            let _ = runtime.block_on(running);
            runtime.shutdown_background();
        })?;
        let thread = Mutex::new(Some(thread));
        let stop = Arc::new(move || {
            inbox.send(Message::Stop);
            let mut thread = thread.lock();
            let _ = thread.take().map(JoinHandle::join);
        });
        let hook: ShutdownHook = Arc::new({
            let stop = Arc::clone(&stop);
            let driver = driver.clone();
            move || {
                driver.shared.writes.close();
                stop();
                driver.shared.writes.wait_for_clean_up();
                on_signal();
            }
        });
        signals.release(&hook);
        Ok(Self { driver, stop, _shutdown_hook: hook })
    }

    /// The handle for front ends.
    pub fn driver(&self) -> &Driver {
        &self.driver
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        (self.stop)();
        signals::yield_to_exit();
    }
}

fn assemble(
    settings: Settings,
    cluster: Option<Box<dyn SchedulerBackend>>,
    backups: Option<Backups>,
    mut listeners: Vec<Box<dyn Listener>>,
    inbox: &Inbox,
) -> Result<MainLoop, String> {
    Credentials::install_provider();
    let (set_progress, progress) = watch::channel(Progress::default());
    let (set_wanted, wanted) = watch::channel(Wanted::default());
    let (order, orders) = mpsc::unbounded_channel();
    let (reports, reported) = mpsc::unbounded_channel();
    let remote = cluster.or_else(|| match settings.master {
        Master::Threads(_) => None,
        Master::Processes(_) => Some(Box::new(Processes { local_dir: settings.local_dir.clone() })),
    });
    let running = match remote {
        Some(backend) => {
            let launcher = listen(backend.as_ref(), inbox.clone())?;
            tokio::spawn(backend.run(BackendLink { launcher, wanted, progress, orders, reports }))
        }
        None => tokio::spawn(Threads(inbox.clone()).run(orders)),
    };
    let backend = Backend { wanted: set_wanted, orders: order, reports: reported, running: Some(running) };
    listeners.push(Box::<LogListener>::default());
    listeners.push(Box::new(ProgressListener::new(set_progress)));
    Ok(MainLoop::new(settings, backend, backups, listeners))
}

fn listen(backend: &dyn SchedulerBackend, inbox: Inbox) -> Result<Launcher, String> {
    let (for_driver, for_executors) = Credentials::generate()?;
    let driver = transport::serve_driver(backend.driver_address(), &for_driver, shipping::build_id()?, move |link| {
        tokio::spawn(inbox.clone().serve_executor(link));
    })?;
    let credentials = serde_json::to_string(&for_executors).map_err(|error| error.to_string())?;
    Ok(Launcher { driver, credentials: credentials.into() })
}
