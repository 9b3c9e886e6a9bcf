//! Pieces that several pages share.

use maud::{Markup, html};

use crate::event_log::record::{Moment, Text};
use crate::figures::{bytes, clipped, count, duration, moment};
use crate::findings::Finding;
use crate::model::{Model, Span, State};

const OPEN_FINDINGS: usize = 4;
const MAX_FINDINGS: usize = 50;
const SUMMARY_BYTES: usize = 90;

/// Also the name of its style.
pub fn state_name(model: &Model, state: State) -> &'static str {
    match state {
        State::Pending | State::Running if !model.is_live => "unfinished",
        State::Pending => "pending",
        State::Running => "running",
        State::Succeeded => "succeeded",
        State::Failed => "failed",
        State::Skipped => "skipped",
        State::NotRun => "unstarted",
    }
}

pub fn badge(style: &str, text: &str) -> Markup {
    html! { span class={ "badge " (style) } { (text) } }
}

pub fn state(model: &Model, state: State) -> Markup {
    badge(state_name(model, state), state_name(model, state))
}

/// A title that starts with `>` is that of a column of numbers.
pub fn table(titles: &[&str], rows: &Markup) -> Markup {
    let head = html! { @for title in titles { th.number[title.starts_with('>')] { (title.trim_start_matches('>')) } } };
    table_with(&head, rows)
}

pub fn table_with(head: &Markup, rows: &Markup) -> Markup {
    html! { div.wide { table { thead { tr { (head) } } tbody { (rows) } } } }
}

pub fn size(amount: u64) -> Markup {
    html! { td.number { @if amount > 0 { (bytes(amount)) } @else { span.faint { "–" } } } }
}

pub fn number(amount: u64) -> Markup {
    html! { td.number.faint[amount == 0] { (count(amount)) } }
}

pub fn time(at: Moment) -> Markup {
    html! { time title=(moment(at, "%F %T%.3f UTC")) { (moment(at, "%T")) } }
}

/// Two cells: the start, and the duration.
pub fn times(model: &Model, span: Option<&Span>) -> Markup {
    html! {
        td { @if let Some(span) = span { (time(span.start)) } }
        td.number { @if let Some(span) = span { (duration(span.millis(model.now))) } }
    }
}

pub fn progress(done: u64, all: u64, failed: u64) -> Markup {
    html! {
        td.whole {
            progress value=(if all == 0 { 1 } else { done }) max=(all.max(1)) {}
            (count(done)) "/" (count(all))
            @if failed > 0 { " " span.bad { (count(failed)) " failed" } }
        }
    }
}

pub fn tiles(figures: &[(&str, String)]) -> Markup {
    html! { dl.tiles { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } } }
}

pub fn failure(cause: Option<&Text>) -> Markup {
    html! { @if let Some(cause) = cause { pre.failure { (cause) } } }
}

/// The start of a text, which opens to the whole. `key` keeps it open when the page is renewed.
pub fn folded(key: &str, text: &str) -> Markup {
    let start = clipped(text.lines().next().unwrap_or_default(), SUMMARY_BYTES);
    html! { @if start == text { (text) } @else { details id=(key) { summary { (start) } pre { (text) } } } }
}

/// A text on one line, cut to fit a table.
pub fn one_line(text: &str, most: usize) -> String {
    clipped(&clipped(text, most * 8).split_whitespace().collect::<Vec<_>>().join(" "), most).into_owned()
}

pub fn zone(name: Option<&str>) -> Markup {
    html! { @match name { None | Some("") => span.faint { "no zone" }, Some(name) => (name) } }
}

pub fn findings(all: &[Finding]) -> Markup {
    let (first, rest) = all.split_at(all.len().min(OPEN_FINDINGS));
    let list = |some: &[Finding]| {
        html! {
            @for finding in some.iter().take(MAX_FINDINGS) {
                p.finding { a href=(finding.link) { (finding.title) } (finding.detail) " " em { (finding.advice) } }
            }
        }
    };
    html! {
        (list(first))
        @if !rest.is_empty() { details #findings { summary { (rest.len().min(MAX_FINDINGS)) " more" } (list(rest)) } }
    }
}
