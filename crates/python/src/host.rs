//! Starts this process's one driver when Python first asks for it, and ends it with the program's outcome.

use std::sync::mpsc;
use std::thread::JoinHandle;

use anyhow::{Result, anyhow};
use firesteel::{Builder, Error};
use firesteel_kubernetes::Cluster;
use firesteel_runtime::Driver;
use parking_lot::Mutex;

use crate::settings::{self, Conf, Sorted};

/// What `sc.master` says in a driver pod.
const POD_MASTER: &str = "k8s://https://kubernetes.default.svc";

pub struct Host {
    defaults: Conf,
    /// A SparkJob's settings, which [`Builder`] finds by itself.
    manifest: Conf,
    cluster: Option<Cluster>,
    running: Mutex<Option<Running>>,
}

struct Running {
    driver: Driver,
    ui_url: Option<String>,
    /// The settings that the first `SparkContext` asked for.
    asked: Conf,
    outcome: mpsc::Sender<firesteel::Result<()>>,
    thread: JoinHandle<firesteel::Result<()>>,
}

/// What a `SparkContext` gets.
pub struct Started {
    pub driver: Driver,
    pub ui_url: Option<String>,
    /// All settings, as `sc.getConf()` shows them.
    pub settings: Conf,
    /// Those that each of its sessions must set.
    pub session: Conf,
}

impl Host {
    pub fn new(defaults: Conf, manifest: Conf, cluster: Option<Cluster>) -> Self {
        Self { defaults, manifest, cluster, running: Mutex::new(None) }
    }

    pub fn start(&self, asked: Conf) -> Result<Started> {
        let mut given = self.defaults.clone();
        given.extend(asked);
        if self.cluster.is_some() || self.manifest.contains_key(settings::MASTER) {
            given.remove(settings::MASTER);
        }
        let Sorted { mut driver, session, warnings } = settings::sort(&given)?;
        driver.entry(settings::TIME_ZONE.into()).or_insert_with(settings::machine_time_zone);
        // The SparkJob's value would win with a warning, which these do not deserve.
        for key in [settings::TIME_ZONE, "spark.app.name"] {
            if self.manifest.contains_key(key) {
                driver.remove(key);
            }
        }

        let mut slot = self.running.lock();
        let running = match &mut *slot {
            Some(running) => {
                for (key, _) in driver.iter().filter(|&(key, value)| running.asked.get(key) != Some(value)) {
                    tracing::warn!("ignoring {key}, because a SparkJob's driver starts only once");
                }
                running
            }
            None => slot.insert(Running::start(driver)?),
        };
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

        let mut settings = running.driver.settings().given.clone();
        settings.extend(given);
        if self.cluster.is_some() {
            settings.insert(settings::MASTER.into(), POD_MASTER.into());
        }
        Ok(Started { driver: running.driver.clone(), ui_url: running.ui_url.clone(), settings, session })
    }

    /// Stops the driver, and reports the end to the event log and to the operator.
    pub fn finish(&self, failure: Option<String>) {
        let running = self.running.lock().take();
        match (running, &self.cluster) {
            (Some(running), _) => {
                let _ = running.outcome.send(failure.map_or(Ok(()), |failure| Err(Error::msg(failure))));
                let _ = running.thread.join();
            }
            (None, Some(cluster)) => cluster.report_end(failure.as_deref().map_or(Ok(()), Err)),
            (None, None) => {}
        }
    }
}

impl Running {
    /// [`Builder::run`] wants the whole program as a closure, so it gets a thread that waits for the outcome.
    fn start(asked: Conf) -> Result<Self> {
        let builder = asked.iter().fold(Builder::new(), |builder, (key, value)| builder.conf(key, value));
        let (report_start, started) = mpsc::channel();
        let (outcome, ended) = mpsc::channel();
        let thread = std::thread::Builder::new().name("application".into()).spawn(move || {
            builder.run(|sc| {
                let _ = report_start.send((firesteel::__driver_of(sc).clone(), sc.ui_web_url().map(str::to_owned)));
                ended.recv().unwrap_or(Ok(()))
            })
        })?;
        match started.recv() {
            Ok((driver, ui_url)) => Ok(Self { driver, ui_url, asked, outcome, thread }),
            Err(_) => match thread.join() {
                Ok(Err(error)) => Err(error.into()),
                _ => Err(anyhow!("the driver crashed as it started")),
            },
        }
    }
}
