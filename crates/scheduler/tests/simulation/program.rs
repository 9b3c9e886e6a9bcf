//! A random program: a growing graph of datasets, on which jobs are run.

use std::collections::BTreeSet;
use std::sync::Arc;

use firesteel_scheduler::{Dataset, DatasetId, Dependency, ExecutorId, Location, Mapping, Rerun, Shuffle, ShuffleId};

use crate::random::Random;
use crate::scenario::{NODES, Scenario, ZONES, node_name, zone_name};

const LONGEST_LINEAGE: usize = 14;
const WIDEST_UNION: u32 = 8;

/// A dataset and one of its partitions.
pub type Partition = (DatasetId, u32);

pub struct Node {
    /// `cached` says whether the next job would cache it.
    pub dataset: Dataset,
    /// The datasets that it is made from, and itself.
    pub lineage: BTreeSet<DatasetId>,
    /// Every shuffle in its lineage.
    pub upstream: BTreeSet<ShuffleId>,
    /// Whether its content, and its order, can differ from one run to the next.
    pub indeterminate: bool,
    unordered: bool,
}

#[derive(Default)]
pub struct Program {
    nodes: Vec<Node>,
    shuffles: Vec<Shuffle>,
    /// What later jobs may still use.
    pub live: BTreeSet<DatasetId>,
    pub live_shuffles: BTreeSet<ShuffleId>,
}

impl Program {
    pub fn node(&self, id: DatasetId) -> &Node {
        &self.nodes[id.0 as usize]
    }

    pub fn shuffle(&self, id: ShuffleId) -> &Shuffle {
        &self.shuffles[id.0 as usize]
    }

    /// The dataset that a shuffle's map tasks compute.
    pub fn mapped(&self, id: ShuffleId) -> &Node {
        self.node(self.shuffle(id).parent)
    }

    pub fn set_cached(&mut self, id: DatasetId, cached: bool) {
        self.nodes[id.0 as usize].dataset.cached = cached;
    }

    pub fn lineage(&self, id: DatasetId) -> Vec<Arc<Dataset>> {
        self.node(id).lineage.iter().map(|&id| Arc::new(self.node(id).dataset.clone())).collect()
    }

    /// The shuffles that a dataset reads itself.
    pub fn shuffles_read(&self, id: DatasetId) -> impl Iterator<Item = ShuffleId> {
        self.node(id).dataset.dependencies.iter().filter_map(|dependency| match dependency {
            Dependency::Shuffle(shuffle) => Some(shuffle.id),
            Dependency::Narrow { .. } => None,
        })
    }

    /// The partitions that one partition reads within its task.
    pub fn narrow_inputs(&self, (id, index): Partition) -> Vec<Partition> {
        let mut inputs = Vec::new();
        for dependency in &self.node(id).dataset.dependencies {
            let Dependency::Narrow { parent, mapping } = dependency else { continue };
            let wanted = (0..self.node(*parent).dataset.partitions).filter(|own| match mapping {
                Mapping::OneToOne => *own == index,
                Mapping::Offset(offset) => own + offset == index,
                Mapping::Listed { first, lists } => lists[(index - first) as usize].contains(own),
            });
            inputs.extend(wanted.map(|own| (*parent, own)));
        }
        inputs
    }

    /// The partitions that a task computes, if it finds those that are `at_hand` and no others.
    pub fn reach(&self, root: Partition, at_hand: impl Fn(Partition) -> bool) -> BTreeSet<Partition> {
        let (mut found, mut stack) = (BTreeSet::new(), vec![root]);
        while let Some(partition) = stack.pop() {
            if !at_hand(partition) && found.insert(partition) {
                stack.extend(self.narrow_inputs(partition));
            }
        }
        found
    }

    /// Adds a dataset, most often on top of the latest.
    pub fn grow(&mut self, random: &mut Random, scenario: &Scenario) -> DatasetId {
        let id = DatasetId(self.nodes.len() as u32);
        let (partitions, dependencies) = self.shape(random);
        let rerun = if random.chance(scenario.volatility) {
            random.one_of([Rerun::Volatile, Rerun::OrderSensitive])
        } else {
            random.one_of([Rerun::LikeInput, Rerun::LikeInput, Rerun::LikeInput, Rerun::Unordered])
        };
        let hinted = random.chance(if dependencies.is_empty() { 0.5 } else { 0.1 });
        let hints = (0..partitions).filter(|_| hinted).map(|_| hints(random)).collect();
        let cached = random.chance(scenario.caching);
        let name = format!("dataset {id}").into();
        self.add(Dataset { id, name, partitions, dependencies, hints, cached, rerun });
        id
    }

    fn shape(&mut self, random: &mut Random) -> (u32, Vec<Dependency>) {
        let usable: Vec<_> =
            self.live.iter().copied().filter(|&id| self.node(id).lineage.len() < LONGEST_LINEAGE).collect();
        let Some(&latest) = usable.last().filter(|_| !random.chance(0.08)) else {
            return (if random.chance(0.02) { 0 } else { random.within(1..=5) }, Vec::new());
        };
        let any = |random: &mut Random| usable[random.below(usable.len() as u32) as usize];
        let left = if random.chance(0.7) { latest } else { any(random) };
        let right = any(random);
        let [width, right_width] = [left, right].map(|id| self.node(id).dataset.partitions);
        let narrow = |parent, mapping| Dependency::Narrow { parent, mapping };
        let count = random.within(1..=5);
        match random.below(12) {
            0..=3 => (count, vec![self.new_shuffle(left, count)]),
            4 => (count, vec![self.new_shuffle(left, count), self.new_shuffle(right, count)]),
            5 if width > 0 => (width, vec![narrow(left, Mapping::OneToOne), self.new_shuffle(right, width)]),
            6 if let Some(&id) = random.pick(&self.live_shuffles) => {
                (self.shuffle(id).reducers, vec![Dependency::Shuffle(self.shuffle(id).clone())])
            }
            7 if width + right_width <= WIDEST_UNION => {
                (width + right_width, vec![narrow(left, Mapping::Offset(0)), narrow(right, Mapping::Offset(width))])
            }
            8 => {
                let lists = (0..count).map(|_| (0..width).filter(|_| random.chance(0.4)).collect()).collect();
                (count, vec![narrow(left, Mapping::Listed { first: 0, lists })])
            }
            9 | 10 if width == right_width => {
                (width, vec![narrow(left, Mapping::OneToOne), narrow(right, Mapping::OneToOne)])
            }
            _ => (width, vec![narrow(left, Mapping::OneToOne)]),
        }
    }

    fn new_shuffle(&mut self, parent: DatasetId, reducers: u32) -> Dependency {
        let id = ShuffleId(self.shuffles.len() as u32);
        self.shuffles.push(Shuffle { id, name: format!("shuffle {id}").into(), parent, reducers });
        self.live_shuffles.insert(id);
        Dependency::Shuffle(self.shuffle(id).clone())
    }

    fn add(&mut self, dataset: Dataset) {
        let (mut lineage, mut upstream) = (BTreeSet::from([dataset.id]), BTreeSet::new());
        let (mut indeterminate, mut unordered) = (false, false);
        for dependency in &dataset.dependencies {
            let parent = match dependency {
                Dependency::Narrow { parent, .. } => self.node(*parent),
                Dependency::Shuffle(shuffle) => {
                    upstream.insert(shuffle.id);
                    unordered = true;
                    self.node(shuffle.parent)
                }
            };
            lineage.extend(&parent.lineage);
            upstream.extend(&parent.upstream);
            indeterminate |= parent.indeterminate;
            unordered |= parent.unordered;
        }
        match dataset.rerun {
            Rerun::LikeInput => {}
            Rerun::Unordered => unordered = true,
            Rerun::OrderSensitive => indeterminate |= unordered,
            Rerun::Volatile => indeterminate = true,
        }
        self.live.insert(dataset.id);
        self.nodes.push(Node { dataset, lineage, upstream, indeterminate, unordered });
    }
}

/// Some of these name an executor that has yet to join, or has gone.
fn hints(random: &mut Random) -> Vec<Location> {
    let count = random.below(3);
    let place = |_| match random.below(4) {
        0 => Location::Executor(ExecutorId(random.below(10))),
        1 => Location::Zone(zone_name(random.below(ZONES))),
        _ => Location::Node(node_name(random.below(NODES))),
    };
    (0..count).map(place).collect()
}
