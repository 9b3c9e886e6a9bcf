//! Lineages, built the way a program builds them.

use std::cell::Cell;
use std::sync::Arc;

use firesteel_scheduler::{Dataset, DatasetId, Dependency, Location, Mapping, Rerun, Shuffle, ShuffleId, Target};

fn next_id() -> u32 {
    thread_local!(static NEXT: Cell<u32> = const { Cell::new(0) });
    NEXT.replace(NEXT.get() + 1)
}

/// A dataset, last in its lineage.
#[derive(Clone)]
pub struct Rdd(pub Vec<Arc<Dataset>>);

pub fn source(partitions: u32) -> Rdd {
    Rdd(Vec::new()).then(partitions, Vec::new())
}

/// A source with a partition on each of these nodes.
pub fn source_on<const N: usize>(nodes: [&str; N]) -> Rdd {
    source_at(nodes.map(|name| vec![node(name)]))
}

pub fn source_at<const N: usize>(hints: [Vec<Location>; N]) -> Rdd {
    source(N as u32).edit(|dataset| dataset.hints = hints.into())
}

pub fn node(name: &str) -> Location {
    Location::Node(name.into())
}

pub fn zone(name: &str) -> Location {
    Location::Zone(name.into())
}

impl Rdd {
    pub fn id(&self) -> DatasetId {
        self.last().id
    }

    /// The shuffle that this dataset reads.
    pub fn input(&self) -> Shuffle {
        match &self.last().dependencies[..] {
            [Dependency::Shuffle(shuffle)] => shuffle.clone(),
            _ => panic!("the dataset does not read one shuffle"),
        }
    }

    pub fn target(&self, partitions: impl IntoIterator<Item = u32>, revocable: bool) -> Target {
        Target::Result { dataset: self.id(), partitions: partitions.into_iter().collect(), revocable }
    }

    pub fn partitions(&self) -> u32 {
        self.last().partitions
    }

    pub fn map(self) -> Rdd {
        let (partitions, parent) = (self.partitions(), self.narrow(Mapping::OneToOne));
        self.then(partitions, vec![parent])
    }

    pub fn shuffle(self, reducers: u32) -> Rdd {
        let shuffle = Shuffle { id: ShuffleId(next_id()), name: "reduce_by_key".into(), parent: self.id(), reducers };
        self.then(reducers, vec![Dependency::Shuffle(shuffle)])
    }

    pub fn zip(self, other: &Rdd) -> Rdd {
        let parents = vec![self.narrow(Mapping::OneToOne), other.narrow(Mapping::OneToOne)];
        self.merge(other).then(other.partitions(), parents)
    }

    pub fn union(self, other: &Rdd) -> Rdd {
        let parents = vec![self.narrow(Mapping::Offset(0)), other.narrow(Mapping::Offset(self.partitions()))];
        let partitions = self.partitions() + other.partitions();
        self.merge(other).then(partitions, parents)
    }

    pub fn coalesce(self, groups: Vec<Vec<u32>>) -> Rdd {
        let (partitions, parent) = (groups.len() as u32, self.narrow(Mapping::Listed { first: 0, lists: groups }));
        self.then(partitions, vec![parent])
    }

    pub fn cached(self) -> Rdd {
        self.edit(|dataset| dataset.cached = true)
    }

    /// A further step that reruns in this way.
    pub fn step(self, rerun: Rerun) -> Rdd {
        self.map().edit(|dataset| dataset.rerun = rerun)
    }

    pub fn volatile(self) -> Rdd {
        self.step(Rerun::Volatile)
    }

    pub fn edit(mut self, change: impl FnOnce(&mut Dataset)) -> Rdd {
        change(Arc::make_mut(self.0.last_mut().unwrap()));
        self
    }

    fn last(&self) -> &Dataset {
        self.0.last().unwrap()
    }

    fn narrow(&self, mapping: Mapping) -> Dependency {
        Dependency::Narrow { parent: self.id(), mapping }
    }

    fn merge(mut self, other: &Rdd) -> Rdd {
        self.0.extend(other.0.iter().cloned());
        self.0.sort_by_key(|dataset| dataset.id);
        self.0.dedup_by_key(|dataset| dataset.id);
        self
    }

    fn then(mut self, partitions: u32, dependencies: Vec<Dependency>) -> Rdd {
        self.0.push(Arc::new(Dataset {
            id: DatasetId(next_id()),
            name: "map".into(),
            partitions,
            dependencies,
            hints: Vec::new(),
            cached: false,
            rerun: Rerun::LikeInput,
        }));
        self
    }
}
