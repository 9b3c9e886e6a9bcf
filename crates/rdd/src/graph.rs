//! A lineage as the driver holds it. Nothing here recurses, not even `Drop`, so a lineage can be of any depth.

use std::collections::BTreeMap;
use std::panic::Location as SourceLine;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_runtime::{Driver, Error, Lease, Payload, Result, codec};
use firesteel_scheduler::{Dataset, DatasetId, Dependency, Location, Mapping, Rerun, Shuffle};
use firesteel_storage::input::Listing;
use parking_lot::Mutex;

use crate::lineage::{Foreign, Lineage};
use crate::plan::{self, Recipe};

/// The most partitions that a dataset may have.
const MAX_PARTITIONS: usize = 1_000_000;
/// The most operators in a row without a shuffle. They call each other on a task's stack.
const MAX_CHAIN: u32 = 10_000;

/// An operator and the user's line that called it, such as `map at src/main.rs:12`.
#[derive(Clone)]
pub struct Site(pub Arc<str>);

impl Site {
    #[track_caller]
    pub(crate) fn of(operator: &str) -> Self {
        let line = SourceLine::caller();
        Self(format!("{operator} at {}:{}", line.file(), line.line()).into())
    }

    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::msg(format_args!("{}: {problem}", self.0))
    }

    /// Checks a number of partitions that a user asked for.
    pub(crate) fn partitions(&self, asked: usize) -> Result<u32> {
        match asked {
            1..=MAX_PARTITIONS => Ok(asked as u32),
            _ => {
                Err(self
                    .error(format_args!("{asked} partitions are asked for, but there must be 1 to {MAX_PARTITIONS}")))
            }
        }
    }
}

/// How a node reads another.
pub enum Parent {
    Narrow(Arc<Node>, Mapping),
    /// The node is the shuffle's writer.
    Shuffle(Arc<Node>, Shuffle),
}

/// What a new node is like.
pub struct Shape {
    pub partitions: usize,
    pub parents: Vec<Parent>,
    pub hints: Vec<Vec<Location>>,
    pub rerun: Rerun,
    /// What must be kept as long as the node can be computed.
    pub leases: Vec<Box<dyn Send + Sync>>,
    /// The files that it reads.
    pub listings: Vec<Arc<Listing>>,
    /// What it reads of another front end, partition by partition.
    pub foreign: Option<Arc<dyn Foreign>>,
}

impl Shape {
    pub fn source(partitions: usize) -> Self {
        let (parents, hints, leases, listings) = Default::default();
        Self { partitions, parents, hints, rerun: Rerun::LikeInput, leases, listings, foreign: None }
    }

    pub fn like(parent: &Arc<Node>, rerun: Rerun) -> Self {
        let parents = vec![Parent::Narrow(Arc::clone(parent), Mapping::OneToOne)];
        Self { parents, rerun, ..Self::source(parent.dataset.partitions as usize) }
    }
}

/// A dataset, or the last step of a stage: a shuffle's writer or an action.
pub struct Node {
    pub dataset: Arc<Dataset>,
    listings: Vec<Arc<Listing>>,
    foreign: Option<Arc<dyn Foreign>>,
    /// In the order of the dataset's dependencies.
    parents: Vec<Arc<Node>>,
    recipe: Recipe,
    chain: u32,
    cache: Mutex<Option<Cache>>,
    _leases: Vec<Box<dyn Send + Sync>>,
}

/// What a node has while it is persisted.
struct Cache {
    /// A step that reads the node's own step only if the partition is not cached.
    recipe: Recipe,
    dataset: Arc<Dataset>,
    _lease: Lease,
}

impl Node {
    pub fn new(driver: &Driver, site: &Site, shape: Shape, recipe: Recipe) -> Result<Arc<Self>> {
        let partitions = if shape.partitions == 0 { 0 } else { site.partitions(shape.partitions)? };
        let mut chain = 1;
        let (parents, mut dependencies): (_, Vec<_>) = (shape.parents.into_iter())
            .map(|parent| match parent {
                Parent::Narrow(node, mapping) => {
                    chain = chain.max(node.chain + 1);
                    let parent = node.dataset.id;
                    (node, Dependency::Narrow { parent, mapping })
                }
                Parent::Shuffle(writer, shuffle) => (writer, Dependency::Shuffle(shuffle)),
            })
            .unzip();
        let foreign = shape.foreign.iter().map(|foreign| foreign.dataset());
        dependencies.extend(foreign.map(|parent| Dependency::Narrow { parent, mapping: Mapping::OneToOne }));
        if chain > MAX_CHAIN {
            return Err(site.error(format_args!("more than {MAX_CHAIN} operators follow each other with no shuffle")));
        }
        let dataset = Dataset {
            id: driver.new_dataset(),
            name: Arc::clone(&site.0),
            partitions,
            dependencies,
            hints: shape.hints,
            cached: false,
            rerun: shape.rerun,
        };
        Ok(Arc::new(Self {
            dataset: Arc::new(dataset),
            listings: shape.listings,
            foreign: shape.foreign,
            parents,
            recipe,
            chain,
            cache: Mutex::new(None),
            _leases: shape.leases,
        }))
    }

    pub fn persist(&self, driver: &Driver, recipe: Recipe) {
        match &mut *self.cache.lock() {
            Some(cache) => cache.recipe = recipe,
            unset => {
                let dataset = Arc::new(Dataset { cached: true, ..Dataset::clone(&self.dataset) });
                *unset = Some(Cache { recipe, dataset, _lease: driver.new_cache(self.dataset.id) });
            }
        }
    }

    pub fn unpersist(&self) {
        self.cache.lock().take();
    }

    /// What the scheduler is to be told now.
    pub fn described(&self) -> Arc<Dataset> {
        Arc::clone(self.cache.lock().as_ref().map_or(&self.dataset, |cache| &cache.dataset))
    }

    /// Each parent, with the shuffle that it writes if it is a writer.
    pub fn parents(&self) -> impl Iterator<Item = (&Arc<Node>, Option<&Shuffle>)> {
        self.parents.iter().zip(&self.dataset.dependencies).map(|(parent, dependency)| match dependency {
            Dependency::Narrow { .. } => (parent, None),
            Dependency::Shuffle(shuffle) => (parent, Some(shuffle)),
        })
    }

    fn narrow_parents(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.parents().filter_map(|(parent, shuffle)| shuffle.is_none().then_some(parent))
    }

    /// The datasets that this node depends on, itself included, parents first.
    pub fn lineage(self: &Arc<Self>) -> Vec<&Arc<Node>> {
        self.walk(|node| {
            node.parents().map(|(parent, shuffle)| if shuffle.is_some() { &parent.parents[0] } else { parent })
        })
    }

    /// The files that the node depends on.
    pub fn listings(self: &Arc<Self>) -> Vec<Arc<Listing>> {
        self.lineage().into_iter().flat_map(|node| node.listings.clone()).collect()
    }

    /// Adds all that a job needs to compute the node.
    pub fn add_to(self: &Arc<Self>, lineage: &mut Lineage) {
        for node in self.lineage() {
            if !lineage.add_dataset(node.described()) {
                continue;
            }
            node.foreign.iter().for_each(|foreign| foreign.add_to(lineage));
            for (writer, shuffle) in node.parents().filter_map(|(writer, shuffle)| Some((writer, shuffle?))) {
                let writer = Arc::clone(writer);
                lineage.add_map_stage(shuffle.id, move || writer.payload());
            }
        }
    }

    /// The payload of the stage that this node ends.
    pub fn payload(self: &Arc<Self>) -> Result<Payload> {
        self.steps().map(plan::payload)
    }

    /// The steps that compute a partition of the node, encoded.
    pub fn steps(self: &Arc<Self>) -> Result<Bytes> {
        let mut steps = Vec::<(Recipe, Vec<usize>)>::new();
        let mut places = BTreeMap::new();
        for node in self.walk(Self::narrow_parents) {
            steps.push((node.recipe.clone(), node.narrow_parents().map(|parent| places[&parent.dataset.id]).collect()));
            if let Some(cache) = &*node.cache.lock() {
                steps.push((cache.recipe.clone(), vec![steps.len() - 1]));
            }
            places.insert(node.dataset.id, steps.len() - 1);
        }
        codec::encode(&steps).map_err(Error::msg)
    }

    /// A node is made after its parents, so the order of their numbers puts parents first.
    fn walk<'a, I: Iterator<Item = &'a Arc<Node>>>(
        self: &'a Arc<Self>,
        next: impl Fn(&'a Node) -> I,
    ) -> Vec<&'a Arc<Node>> {
        let mut found = BTreeMap::<DatasetId, _>::new();
        let mut unvisited = vec![self];
        while let Some(node) = unvisited.pop() {
            if found.insert(node.dataset.id, node).is_none() {
                unvisited.extend(next(node));
            }
        }
        found.into_values().collect()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = std::mem::take(&mut self.parents);
        while let Some(orphan) = orphans.pop() {
            if let Some(mut last_handle) = Arc::into_inner(orphan) {
                orphans.append(&mut last_handle.parents);
            }
        }
    }
}
