//! The model in Prometheus's text format.

use std::fmt::{Display, Write};

use crate::model::{LOCALITIES, Model, State};
use crate::server::Reply;

struct Page(String);

impl Page {
    /// A name that ends in `_total` is a counter's.
    fn family<V: Display>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, V)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.0, "# HELP firesteel_driver_{name} {help}\n# TYPE firesteel_driver_{name} {kind}");
        for (labels, value) in samples {
            let _ = writeln!(self.0, "firesteel_driver_{name}{labels} {value}");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help, [(String::new(), value)]);
    }

    fn split<'a>(&mut self, name: &str, help: &str, label: &str, values: impl IntoIterator<Item = (&'a str, u64)>) {
        self.family(name, help, values.into_iter().map(|(text, value)| (labels(&[(label, text)]), value)));
    }
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let quoted = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!(
        "{{{}}}",
        pairs.iter().map(|(name, text)| format!("{name}=\"{}\"", quoted(text))).collect::<Vec<_>>().join(",")
    )
}

pub fn reply(model: &Model) -> Reply {
    let (mut page, Model { counts, totals, application, .. }) = (Page(String::new()), model);
    let about =
        labels(&[("app_name", &application.name), ("app_id", &application.id), ("version", env!("CARGO_PKG_VERSION"))]);
    let seconds = |millis: u64| millis as f64 / 1000.0;
    page.family("info", "The application.", [(about, 1)]);
    page.single("start_time_seconds", "When it started, since 1970.", seconds(model.span.start));

    page.single(
        "jobs_running",
        "Jobs that have not ended.",
        model.jobs.values().filter(|job| job.span.end.is_none()).count(),
    );
    page.split(
        "jobs_total",
        "Jobs that ended.",
        "outcome",
        [("succeeded", counts.jobs_succeeded), ("failed", counts.jobs_failed)],
    );
    let running = || model.stages.values().filter(|stage| stage.state() == State::Running);
    page.single("stages_running", "Stages that have an attempt under way.", running().count());
    let stages = [("succeeded", counts.stages_succeeded), ("failed", counts.stages_failed)];
    page.split("stage_attempts_total", "Stage attempts that ended.", "outcome", stages);

    let waiting = running().filter_map(|stage| stage.latest());
    let waiting = waiting
        .map(|attempt| u64::from(attempt.partitions).saturating_sub(attempt.done() + attempt.running.len() as u64));
    page.single("tasks_pending", "Tasks of running stages that wait for a slot.", waiting.sum::<u64>());
    page.single(
        "tasks_running",
        "Tasks on executors.",
        model.live_executors().map(|executor| executor.running).sum::<u64>(),
    );
    let tasks = [("succeeded", totals.succeeded), ("failed", totals.failed), ("killed", totals.killed)];
    page.split("tasks_total", "Tasks that ended.", "outcome", tasks);
    page.split(
        "task_locality_total",
        "Tasks that ended, by locality.",
        "locality",
        LOCALITIES.into_iter().zip(totals.by_locality),
    );
    page.single("recomputed_tasks_total", "Tasks that made a map output again.", totals.recomputed);
    page.single("task_seconds_total", "The time of the tasks that ended.", seconds(totals.millis));
    page.single(
        "locality_wait_seconds_total",
        "Time for which a slot was left empty for locality.",
        seconds(counts.locality_wait),
    );

    page.single("input_bytes_total", "Bytes read from files.", totals.bytes.input);
    page.single("spill_bytes_total", "Bytes spilled to disk.", totals.bytes.spill);
    page.single("shuffle_write_bytes_total", "Bytes of map output.", totals.bytes.shuffle_write);
    page.single("shuffle_read_bytes_total", "Bytes of map output read.", totals.bytes.shuffle_read);
    page.single(
        "shuffle_cross_zone_bytes_total",
        "Those of them that came from another zone.",
        totals.bytes.cross_zone,
    );

    page.single("executors", "Executors that are registered.", model.live_executors().count());
    page.single("executors_lost_total", "Executors that registered and were lost.", counts.executors_lost);
    let peak = model.executors.values().map(|executor| executor.peak_memory).max();
    page.single("executor_peak_memory_bytes", "The highest peak of any executor.", peak.unwrap_or(0));
    Reply::ok("text/plain; version=0.0.4; charset=utf-8", page.0)
}
