//! Executors, what each loss cost, and the shuffle's bytes between zones.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::frame::Page;
use super::{Query, parts};
use crate::figures::{bytes, counted, duration, percent};
use crate::findings;
use crate::model::{Executor, Model, State};

pub fn page(model: &Model, query: &Query) -> Page {
    let rows = html! { @for (id, executor) in query.page_of(model.executors.iter()) { (row(model, *id, executor)) } };
    let titles = [
        ">Id",
        "Pod",
        "Node",
        "Zone",
        "State",
        "Start (UTC)",
        ">Lifetime",
        ">Cores",
        ">Running",
        ">Done",
        ">Failed",
        ">Peak memory",
        ">Shuffle read",
        ">Shuffle write",
        ">Outputs recomputed",
    ];
    let content = html! {
        (parts::findings(&findings::of_executors(model)))
        h1 #rows { "Executors" }
        @if model.executors.is_empty() { p.faint { "None has registered. In a cluster, the SparkJob's PodsReady condition says why." } }
        @else { (parts::table(&titles, &rows)) (query.pager(model.executors.len())) }
        (endings(model))
        h2 { "Shuffle bytes between zones" }
        (traffic(model))
    };
    Page { tab: "executors", title: "Executors".into(), content }
}

fn row(model: &Model, id: u32, executor: &Executor) -> Markup {
    let totals = &executor.totals;
    html! {
        tr {
            td.number { (id) }
            td { (executor.name.trim_start_matches("pod ")) }
            td.whole { (executor.node) }
            td.whole { (parts::zone(executor.zone.as_deref())) }
            td {
                @if executor.is_lost() { (parts::badge("failed", "lost")) }
                @else if executor.span.end.or(model.span.end).is_some() { (parts::badge("skipped", "released")) }
                @else { (parts::state(model, State::Running)) }
            }
            (parts::times(model, Some(&executor.span)))
            @for amount in [executor.cores.into(), executor.running, totals.succeeded, totals.failed] { (parts::number(amount)) }
            @for amount in [executor.peak_memory, totals.bytes.shuffle_read, totals.bytes.shuffle_write] { (parts::size(amount)) }
            (parts::number(executor.recomputed))
        }
    }
}

fn endings(model: &Model) -> Markup {
    let ended: Vec<_> = model.executors.iter().filter_map(|(id, one)| Some((id, one, one.span.end?))).collect();
    let rows = html! {
        @for (id, executor, end) in ended.iter().rev() {
            tr {
                td.number { (id) }
                td { (parts::time(*end)) }
                td.text {
                    (parts::folded(&format!("executor-{id}"), executor.span.failure.as_deref().unwrap_or_default()))
                    @if let Some(advice) = executor.loss.as_ref().and_then(|loss| loss.advice.as_ref()) { div { em { (advice) } } }
                }
                td { (counted(executor.recomputed, "map output")) " recomputed, " (counted(executor.interrupted, "task")) " interrupted" }
                td.number { (duration(executor.lost_millis)) }
            }
        }
    };
    html! {
        @if !ended.is_empty() {
            h2 { "How executors ended" }
            (parts::table(&[">Id", "End (UTC)", "Cause", "Cost", ">Task time lost"], &rows))
        }
    }
}

fn traffic(model: &Model) -> Markup {
    let (sources, readers): (BTreeSet<_>, BTreeSet<_>) = model.traffic.keys().cloned().unzip();
    let head = html! { th { "From" } @for reader in &readers { th.number { "To " (parts::zone(Some(reader))) } } };
    let rows = html! {
        @for source in &sources {
            tr {
                td { @if source.is_some() { (parts::zone(source.as_deref())) } @else { "the backup folder" } }
                @for reader in &readers {
                    @let amount = model.traffic.get(&(source.clone(), reader.clone())).copied().unwrap_or(0);
                    td.number.far[amount > 0 && source.as_ref().is_some_and(|source| source != reader)] { (bytes(amount)) }
                }
            }
        }
    };
    let moved = &model.totals.bytes;
    html! {
        @if sources.is_empty() { p.faint { "No shuffle has been read." } }
        @else {
            div.narrow { (parts::table_with(&head, &rows)) }
            p { (bytes(moved.cross_zone)) " of " (bytes(moved.shuffle_read)) " crossed zones (" (percent(moved.cross_zone, moved.shuffle_read)) ")." }
        }
    }
}
