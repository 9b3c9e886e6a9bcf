//! A loop of joins. The links are partitioned and cached once, so each round shuffles only the contributions.

use firesteel::{Result, SparkContext};

use crate::random::fraction;

const LINKS_PER_PAGE: u64 = 10;
const DAMPING: f64 = 0.85;
/// A checkpoint frees the shuffles of the rounds before it.
const ROUNDS_PER_CHECKPOINT: u32 = 25;

pub fn run(sc: &SparkContext, pages: u64, rounds: u32) -> Result<()> {
    // Pages with low numbers are the popular ones.
    let edges = sc
        .range(0..pages.saturating_mul(LINKS_PER_PAGE), sc.default_parallelism())
        .map_with(pages, |&pages, n| (n / LINKS_PER_PAGE, (fraction(n).powi(3) * pages as f64) as u64));
    let links = edges.group_by_key().map_values(|targets| targets.into_iter().collect::<Vec<_>>()).cache();

    let mut ranks = links.map_values(|_| 1.0);
    for round in 1..=rounds {
        let contributions = links.join(&ranks).flat_map(|(page, (targets, rank))| {
            let share = rank / targets.len() as f64;
            // The zero keeps a page that nothing links to.
            targets.into_iter().map(move |target| (target, share)).chain([(page, 0.0)])
        });
        ranks = contributions.reduce_by_key(|a, b| a + b).map_values(|sum| 1.0 - DAMPING + DAMPING * sum);
        if round % ROUNDS_PER_CHECKPOINT == 0 {
            ranks = ranks.checkpoint()?;
        }
    }

    let best = ranks.top_by(10, |a, b| a.1.total_cmp(&b.1))?;
    crate::print::lines(best.into_iter().map(|(page, rank)| format!("{page}\t{rank:.4}")))
}
