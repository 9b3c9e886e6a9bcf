//! Which shuffles and cached datasets were made from indeterminate ones. This outlives jobs, as those products do.

use std::collections::BTreeSet;

use crate::hash::Map;
use crate::{DatasetId, Footprint, ShuffleId};

/// Data that executors keep.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Product {
    Shuffle(ShuffleId),
    Cache(DatasetId),
}

type Edges = Map<Product, BTreeSet<Product>>;

#[derive(Default)]
pub(super) struct Provenance {
    derived: Edges,
    sources: Edges,
}

impl Provenance {
    pub fn link(&mut self, source: Product, derived: Product) {
        self.derived.entry(source).or_default().insert(derived);
        self.sources.entry(derived).or_default().insert(source);
    }

    /// What was made directly from a product.
    pub fn derived_from(&self, source: Product) -> impl Iterator<Item = Product> {
        self.derived.get(&source).into_iter().flatten().copied()
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        footprint.data += self.derived.len() + self.sources.len();
    }

    /// Removes a product. What was made from it now counts as made from its sources.
    pub fn remove(&mut self, product: Product) {
        let derived = detach(&mut self.derived, &mut self.sources, product);
        for source in detach(&mut self.sources, &mut self.derived, product) {
            for &derived in derived.iter().filter(|&&derived| derived != product) {
                self.link(source, derived);
            }
        }
    }
}

/// Removes a product's edges in one direction, with their mirror images, and returns where they led.
fn detach(edges: &mut Edges, mirror: &mut Edges, product: Product) -> BTreeSet<Product> {
    let neighbours = edges.remove(&product).unwrap_or_default();
    for neighbour in &neighbours {
        if mirror.get_mut(neighbour).is_some_and(|others| others.remove(&product) && others.is_empty()) {
            mirror.remove(neighbour);
        }
    }
    neighbours
}
