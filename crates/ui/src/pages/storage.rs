//! Cached datasets.

use maud::html;

use super::frame::Page;
use super::parts;
use crate::model::Model;

pub fn page(model: &Model) -> Page {
    let rows = html! {
        @for (id, cache) in model.caches.iter().rev() {
            @let held = cache.holdings();
            tr {
                td.number { (id) }
                td.text { (cache.name) }
                td { @if cache.released.is_some() { (parts::badge("skipped", "released")) } @else { (parts::badge("succeeded", "kept")) } }
                (parts::progress(held.partitions, cache.partitions.into(), 0))
                (parts::size(held.memory))
                (parts::size(held.disk))
                (parts::number(held.executors))
                (parts::number(cache.dropped))
            }
        }
    };
    let titles =
        [">Id", "Dataset", "State", "Partitions", ">In memory", ">On disk", ">Executors", ">Partitions dropped"];
    let content = html! {
        h1 { "Cached datasets" }
        @if model.caches.is_empty() { p.faint { "Nothing has been cached." } } @else { (parts::table(&titles, &rows)) }
    };
    Page { tab: "storage", title: "Storage".into(), content }
}
