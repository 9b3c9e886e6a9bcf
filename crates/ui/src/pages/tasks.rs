//! An attempt's tasks: their spread, and a table of them.

use maud::{Markup, html};

use super::{Query, parts};
use crate::figures::{bytes, counted, duration};
use crate::model::{Attempt, LOCALITIES, Model, State, Task, TaskState};

type Figure = fn(&Model, &Task) -> u64;
type Key = for<'a> fn(&'a Model, &'a Task) -> (&'a str, u64);

/// Each column's title, its name in an address, and what it sorts by.
const COLUMNS: [(&str, &str, Key); 15] = [
    (">Partition", "partition", |_, task| ("", task.partition.into())),
    (">Attempt", "attempt", |_, task| ("", task.attempt.into())),
    ("State", "state", |_, task| ("", task.state as u64)),
    ("Locality", "locality", |_, task| ("", task.locality.into())),
    (">Executor", "executor", |_, task| ("", task.executor.into())),
    ("Node", "node", |model, task| (node(model, task), 0)),
    ("Zone", "zone", |model, task| (zone(model, task), 0)),
    ("Start (UTC)", "start", |_, task| ("", task.launched)),
    (">Duration", "duration", |model, task| ("", task.millis(model.now))),
    (">Input", "input", |_, task| ("", task.bytes.input)),
    (">Shuffle read", "read", |_, task| ("", task.bytes.shuffle_read)),
    (">Across zones", "cross", |_, task| ("", task.bytes.cross_zone)),
    (">Shuffle write", "write", |_, task| ("", task.bytes.shuffle_write)),
    (">Spill", "spill", |_, task| ("", task.bytes.spill)),
    ("Error", "error", |_, task| (task.error.as_deref().unwrap_or_default(), 0)),
];

fn node<'a>(model: &'a Model, task: &Task) -> &'a str {
    model.executors.get(&task.executor).map_or("", |executor| &executor.node)
}

fn zone<'a>(model: &'a Model, task: &Task) -> &'a str {
    model.executors.get(&task.executor).and_then(|executor| executor.zone.as_deref()).unwrap_or_default()
}

/// Also the name of its style.
pub fn state_name(model: &Model, task: &Task) -> &'static str {
    match task.state {
        TaskState::Failed => "failed",
        TaskState::Killed => "killed",
        TaskState::Running => parts::state_name(model, State::Running),
        TaskState::Succeeded if task.is_recomputed => "recomputed",
        TaskState::Succeeded => "succeeded",
    }
}

pub fn spread(model: &Model, attempt: &Attempt) -> Markup {
    let succeeded: Vec<_> = attempt.tasks().filter(|task| task.state == TaskState::Succeeded).collect();
    let Some(last) = succeeded.len().checked_sub(1) else { return html! {} };
    let row = |name: &str, shown: fn(u64) -> String, figure: Figure| {
        let mut values: Vec<_> = succeeded.iter().map(|task| figure(model, task)).collect();
        let ranks = [0, last / 2, last].map(|rank| *values.select_nth_unstable(rank).1);
        html! { @if ranks[2] > 0 || name == "Duration" { tr { td { (name) } @for value in ranks { td.number { (shown(value)) } } } } }
    };
    let rows = html! {
        (row("Duration", duration, |model, task| task.millis(model.now)))
        (row("Input", bytes, |_, task| task.bytes.input))
        (row("Shuffle read", bytes, |_, task| task.bytes.shuffle_read))
        (row("Shuffle write", bytes, |_, task| task.bytes.shuffle_write))
        (row("Spill", bytes, |_, task| task.bytes.spill))
    };
    let title = format!("Of {} that succeeded", counted(succeeded.len() as u64, "task"));
    html! { div.narrow { (parts::table(&[&title, ">Min", ">Median", ">Max"], &rows)) } }
}

pub fn table(model: &Model, attempt: &Attempt, query: &Query) -> Markup {
    let (_, sorted_by, key) = *COLUMNS.iter().find(|(_, name, _)| *name == query.sort).unwrap_or(&COLUMNS[0]);
    let mut tasks: Vec<_> = attempt.tasks().map(|task| ((key(model, task), task.id), task)).collect();
    tasks.sort_unstable_by_key(|(key, _)| *key);
    if query.down {
        tasks.reverse();
    }
    let head = html! {
        @for (title, name, _) in COLUMNS {
            @let order = (name == sorted_by).then_some(if query.down { "descending" } else { "ascending" });
            @let down = if name == sorted_by { !query.down } else { title.starts_with('>') || name == "error" };
            th.number[title.starts_with('>')] aria-sort=[order] {
                a href={ (Query { sort: name.into(), down, page: None, ..query.clone() }.link()) "#rows" } { (title.trim_start_matches('>')) }
            }
        }
    };
    let rows = html! { @for (_, task) in &tasks[query.rows(tasks.len())] { (row(model, task)) } };
    html! { (query.pager(tasks.len())) (parts::table_with(&head, &rows)) }
}

fn row(model: &Model, task: &Task) -> Markup {
    let moved = &task.bytes;
    html! {
        tr {
            td.number { (task.partition) }
            td.number { (task.attempt) }
            td.whole {
                (parts::badge(state_name(model, task), state_name(model, task)))
                @if task.is_speculative { " " (parts::badge("retried", "speculative")) }
            }
            td { (LOCALITIES[usize::from(task.locality)]) }
            td.number { (task.executor) }
            td.whole { (node(model, task)) }
            td.whole { (parts::zone(Some(zone(model, task)))) }
            td { (parts::time(task.launched)) }
            td.number { (duration(task.millis(model.now))) }
            @for amount in [moved.input, moved.shuffle_read, moved.cross_zone, moved.shuffle_write, moved.spill] { (parts::size(amount)) }
            td.bad.text[task.error.is_some()] { @if let Some(error) = &task.error { (parts::folded(&format!("task-{}", task.id), error)) } }
        }
    }
}
