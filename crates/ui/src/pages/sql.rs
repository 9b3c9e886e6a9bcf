//! SQL statements, and their plans with what each operator did.

use maud::{Markup, html};

use super::frame::Page;
use super::{Query, parts};
use crate::figures::{count, counted, duration};
use crate::model::{Job, Model, Stage};

/// A line that leads to the statement which a job or a stage is a part of.
pub fn mention(model: &Model, statement: Option<u32>) -> Markup {
    html! {
        @if let Some((id, statement)) = statement.and_then(|id| model.statements.get_key_value(&id)) {
            div { a.sql href={ "statement?id=" (id) } { code { (parts::one_line(&statement.text, 120)) } } }
        }
    }
}

pub fn list(model: &Model, query: &Query) -> Page {
    let rows = html! {
        @for (id, statement) in query.page_of(model.statements.iter().rev()) {
            tr {
                td.whole { a href={ "statement?id=" (id) } { (statement.name) } }
                td.text { code { (parts::one_line(&statement.text, 200)) } }
                td { (parts::state(model, statement.span.state())) }
                (parts::times(model, Some(&statement.span)))
            }
        }
    };
    let content = html! {
        h1 #rows { "SQL" }
        @if model.statements.is_empty() { p.faint { "No statement has run." } }
        @else {
            (parts::table(&["Statement", "Text", "State", "Start (UTC)", ">Duration"], &rows))
            (query.pager(model.statements.len()))
        }
    };
    Page { tab: "sql", title: "SQL".into(), content }
}

pub fn one(model: &Model, query: &Query) -> Option<Page> {
    let (&id, statement) = model.statements.get_key_value(&query.id?)?;
    let jobs = model.jobs.iter().rev().filter(|(_, job)| job.statement == Some(id));
    let plans: Vec<_> =
        jobs.filter_map(|(id, job)| Some((*id, job, model.stages.get_key_value(job.stages.last()?)?))).collect();
    let content = html! {
        h1 { "SQL " span.faint { (statement.name) } " " (parts::state(model, statement.span.state())) }
        pre { (statement.text) }
        (parts::failure(statement.span.failure.as_ref()))
        @if plans.is_empty() { p.faint { "It ran no job, or none that is still kept." } }
        @else { p.faint #rows { "The last stage comes first, and each operator above its inputs. Rows and time are sums over tasks." } }
        @for &(id, job, (&number, stage)) in query.page_of(plans.iter()) {
            h2 {
                a href={ "stage?id=" (number) } { "Stage " (number) } " "
                span.faint {
                    (stage.name) ", " a href={ "job?id=" (id) } { "job " (id) } ", "
                    (counted(stage.progress().1, "task")) ", " (duration(job.span.millis(model.now)))
                }
                " " (parts::state(model, stage.state()))
            }
            @if !job.operators.is_empty() { div.plan { (plan(job, stage)) } }
        }
        (query.pager(plans.len()))
    };
    Some(Page { tab: "sql", title: statement.name.to_string(), content })
}

fn plan(job: &Job, stage: &Stage) -> Markup {
    const MAX_INDENT: u32 = 30;
    let rows = html! {
        @for (place, (depth, line)) in (0..).zip(&job.operators) {
            @let (name, rest) = line.split_at(line.find(':').unwrap_or(line.len()));
            tr {
                td.text { div.operator { code.indent { ("  ".repeat(MAX_INDENT.min(*depth) as usize)) } code { b { (name) } (rest) } } }
                @match stage.operators.get(&place) {
                    Some(&(rows, micros)) => {
                        td.number { (count(rows)) }
                        td.number { @if micros < 1000 { "< 1 ms" } @else { (duration(micros / 1000)) } }
                    }
                    None => { td {} td {} }
                }
            }
        }
    };
    parts::table(&["Operator", ">Rows", ">Time"], &rows)
}
