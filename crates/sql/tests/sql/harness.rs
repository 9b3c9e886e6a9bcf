//! Drivers for tests, and results as text.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use firesteel_runtime::event::{Event, Listener, SchedulerEvent};
use firesteel_runtime::{Application, Settings};
use firesteel_scheduler::EndReason;
use firesteel_sql::{Rows, Session};
use libtest_mimic::Trial;

pub type Table = Vec<Vec<Option<String>>>;

/// Settings under which even a few rows take every distributed path.
pub const SCATTERED: &str = "SET spark.sql.shuffle.partitions=5; SET spark.sql.adaptive.coalescePartitions.enabled=false; \
    SET spark.sql.adaptive.advisoryPartitionSizeInBytes=1;";
pub const NO_BROADCAST: &str = "SET spark.sql.autoBroadcastJoinThreshold=-1;";
pub const ALL_BROADCAST: &str = "SET spark.sql.autoBroadcastJoinThreshold=1g;";
pub const ALL_BLOOM: &str = "SET spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold=0;";
pub const JOINS_ON_DISK: &str = "SET spark.firesteel.sql.hashJoinMaxBytes=0;";

pub fn trial(name: String, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

pub fn crate_folder() -> PathBuf {
    // Cargo sets this at run time too, which stays right when two checkouts share a target folder.
    std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into()).into()
}

/// What an engine's tasks have done.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub jobs: u32,
    /// How many tasks ran a plan to its end, or failed.
    pub tasks: u32,
    pub input_bytes: u64,
    pub spilled_bytes: u64,
    pub shuffled_bytes: u64,
    /// How many failed in a way that no other try would mend.
    pub fatal_tasks: u32,
    /// The most that any one executor process has had.
    pub peak_bytes: u64,
}

struct UsageListener(Arc<Mutex<Usage>>);

impl Listener for UsageListener {
    fn on_event(&mut self, event: &Event) {
        let mut usage = self.0.lock().unwrap();
        match event {
            Event::TaskMetrics(_, metrics, _) => {
                usage.tasks += 1;
                usage.input_bytes += metrics.input_bytes;
                usage.spilled_bytes += metrics.spill_bytes;
                usage.shuffled_bytes += metrics.shuffle_write_bytes;
            }
            Event::Scheduler(SchedulerEvent::TaskEnd(_, EndReason::Fatal(_))) => usage.fatal_tasks += 1,
            Event::Scheduler(SchedulerEvent::JobStart { .. }) => usage.jobs += 1,
            Event::PeakMemory(_, bytes) => usage.peak_bytes = usage.peak_bytes.max(*bytes),
            _ => {}
        }
    }
}

pub struct Engine(pub Application, Arc<Mutex<Usage>>);

impl Engine {
    pub fn start(conf: &[(&str, &str)]) -> Self {
        Self::with_listeners(conf, Vec::new())
    }

    pub fn with_listeners(conf: &[(&str, &str)], mut listeners: Vec<Box<dyn Listener>>) -> Self {
        let conf = [("spark.master", "local[2]"), ("spark.log.level", "OFF")].iter().chain(conf);
        let settings = Settings::new(conf.map(|(key, value)| (key.to_string(), value.to_string())).collect(), false);
        let settings = settings.unwrap().with_front_end(firesteel_sql::SETTINGS).unwrap();
        let usage = Arc::<Mutex<Usage>>::default();
        listeners.push(Box::new(UsageListener(Arc::clone(&usage))));
        Self(Application::start(settings, None, listeners, || {}).unwrap(), usage)
    }

    /// The usage since this was last called.
    pub fn take_usage(&self) -> Usage {
        std::mem::take(&mut self.1.lock().unwrap())
    }

    /// A session that has run `setup`.
    #[track_caller]
    pub fn session(&self, setup: &str) -> Session {
        let mut session = Session::new(self.0.driver().clone());
        rows(&mut session, setup);
        session
    }

    #[track_caller]
    pub fn unsplit(&self, setup: &str) -> Session {
        let mut session = Session::unsplit(self.0.driver().clone());
        rows(&mut session, setup);
        session
    }
}

pub fn run(session: &mut Session, script: &str) -> Result<Rows, String> {
    session.run(script, |_| Ok(())).map_err(|error| error.to_string())
}

pub fn read(mut rows: Rows) -> Result<Table, String> {
    let pages: Result<Vec<_>, _> = std::iter::from_fn(|| rows.next_text().transpose()).collect();
    Ok(pages.map_err(|error| error.to_string())?.concat())
}

#[track_caller]
pub fn rows(session: &mut Session, script: &str) -> Table {
    match run(session, script).and_then(read) {
        Ok(rows) => rows,
        Err(error) => panic!("{error}\nin: {script}"),
    }
}

/// The rows as `a b; c d`.
#[track_caller]
pub fn text(session: &mut Session, script: &str) -> String {
    let line = |row: Vec<Option<String>>| {
        row.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect::<Vec<_>>().join(" ")
    };
    rows(session, script).into_iter().map(line).collect::<Vec<_>>().join("; ")
}

#[track_caller]
pub fn error(session: &mut Session, script: &str) -> String {
    run(session, script).and_then(read).expect_err(script)
}

#[track_caller]
pub fn assert_contains(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in: {text}");
    }
}

/// Whether two cells agree. Doubles need only agree to nine digits, and in their notation.
pub fn agree(ours: Option<&str>, expected: Option<&str>, ty: &str) -> bool {
    let parse = |cell: Option<&str>| cell?.parse::<f64>().ok().filter(|_| ty == "double");
    let has_exponent = |cell: Option<&str>| cell.is_some_and(|cell| cell.contains('E'));
    // Java 17 writes some numbers with more digits than it needs to.
    let is_same_float = ty == "float"
        && ours.zip(expected).is_some_and(|(a, b)| a.parse::<f32>() == b.parse() && a.contains('E') && b.contains('E'));
    let is_close = parse(ours)
        .zip(parse(expected))
        .is_some_and(|(a, b)| (a != b || has_exponent(ours)) && (a - b).abs() <= 1e-9 * b.abs().min(f64::MAX));
    ours == expected || is_same_float || is_close && has_exponent(ours) == has_exponent(expected)
}

/// The first row in which two tables with these columns differ.
pub fn difference(ours: &Table, expected: &Table, columns: &[(String, String)]) -> Option<String> {
    let same = |a: &[Option<String>], b: &[Option<String>]| {
        a.iter().zip(b).zip(columns).all(|((a, b), (_, ty))| agree(a.as_deref(), b.as_deref(), ty))
    };
    let at = (0..ours.len().max(expected.len()))
        .find(|&at| !ours.get(at).zip(expected.get(at)).is_some_and(|(a, b)| same(a, b)))?;
    Some(format!("row {at} is {:?}, and should be {:?}", ours.get(at), expected.get(at)))
}
