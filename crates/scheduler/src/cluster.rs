//! Which executors there are, where they run, and what became of those that left.

use std::collections::VecDeque;
use std::hash::Hash;

use crate::hash::Map;
use crate::{ExecutorId, Footprint, Location, Loss, NodeName, ZoneName};

/// How many lost executors are remembered, to judge the messages that trail them.
const REMEMBERED_LOSSES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    /// It takes tasks.
    Schedulable,
    /// It is connected, but takes no tasks.
    Unschedulable,
    /// Its connection dropped, and the reason is yet to come.
    Disconnected,
    Lost,
}

/// Why an executor was decommissioned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Departure {
    /// Something outside is taking it away.
    Drained,
    /// The scheduler found it idle.
    Retiring,
}

struct Executor {
    name: String,
    node: NodeName,
    /// How many executors joined before it.
    ordinal: u64,
    presence: Presence,
    /// This outlasts the executor, to judge its loss.
    departure: Option<Departure>,
}

#[derive(Default)]
pub(crate) struct Cluster {
    executors: Map<ExecutorId, Executor>,
    /// This can name an executor that never joined, whose registration must then be ignored.
    losses: Map<ExecutorId, Loss>,
    loss_order: VecDeque<ExecutorId>,
    zones: Map<NodeName, ZoneName>,
    /// Schedulable executors: on each node, in each zone and in all.
    per_node: Map<NodeName, usize>,
    per_zone: Map<ZoneName, usize>,
    schedulable: usize,
    staying: u32,
    joined: u64,
}

impl Cluster {
    /// Returns whether the executor is new.
    pub fn add(&mut self, id: ExecutorId, name: String, node: NodeName, schedulable: bool) -> bool {
        if self.executors.contains_key(&id) || self.losses.contains_key(&id) {
            return false;
        }
        let executor =
            Executor { name, node, ordinal: self.joined, presence: Presence::Unschedulable, departure: None };
        self.executors.insert(id, executor);
        self.staying += 1;
        self.joined += 1;
        if schedulable {
            self.set_presence(id, Presence::Schedulable);
        }
        true
    }

    /// Returns whether the executor had been staying.
    pub fn decommission(&mut self, id: ExecutorId, departure: Departure) -> bool {
        if !self.is_staying(id) {
            return false;
        }
        self.set_presence(id, Presence::Unschedulable);
        self.executors.entry(id).and_modify(|executor| executor.departure = Some(departure));
        self.staying -= 1;
        true
    }

    pub fn set_presence(&mut self, id: ExecutorId, presence: Presence) {
        if matches!(presence, Presence::Disconnected | Presence::Lost) && self.is_staying(id) {
            self.staying -= 1;
        }
        let Some(executor) = self.executors.get_mut(&id) else { return };
        let before = std::mem::replace(&mut executor.presence, presence);
        let change = isize::from(presence == Presence::Schedulable) - isize::from(before == Presence::Schedulable);
        self.schedulable = self.schedulable.saturating_add_signed(change);
        adjust(&mut self.per_node, &executor.node, change);
        if let Some(zone) = self.zones.get(&executor.node) {
            adjust(&mut self.per_zone, zone, change);
        }
    }

    /// Returns the executor that was forgotten to make room, if any.
    pub fn record_loss(&mut self, id: ExecutorId, loss: Loss) -> Option<ExecutorId> {
        self.set_presence(id, Presence::Lost);
        self.losses.insert(id, loss);
        self.loss_order.push_back(id);
        if self.loss_order.len() <= REMEMBERED_LOSSES {
            return None;
        }
        let oldest = self.loss_order.pop_front()?;
        self.losses.remove(&oldest);
        self.executors.remove(&oldest);
        Some(oldest)
    }

    /// Returns the zone that the node had before.
    pub fn set_zone(&mut self, node: &NodeName, zone: Option<ZoneName>) -> Option<ZoneName> {
        let executors = self.per_node.get(node).map_or(0, |count| count.cast_signed());
        let before = self.zones.remove(node);
        if let Some(before) = &before {
            adjust(&mut self.per_zone, before, -executors);
        }
        if let Some(zone) = zone {
            adjust(&mut self.per_zone, &zone, executors);
            self.zones.insert(node.clone(), zone);
        }
        before
    }

    pub fn presence(&self, id: ExecutorId) -> Option<Presence> {
        self.executors.get(&id).map(|executor| executor.presence)
    }

    pub fn is_connected(&self, id: ExecutorId) -> bool {
        matches!(self.presence(id), Some(Presence::Schedulable | Presence::Unschedulable))
    }

    /// Whether it is connected and has not been decommissioned.
    pub fn is_staying(&self, id: ExecutorId) -> bool {
        self.is_connected(id) && self.departure(id).is_none()
    }

    pub fn staying(&self) -> u32 {
        self.staying
    }

    pub fn departure(&self, id: ExecutorId) -> Option<Departure> {
        self.executors.get(&id)?.departure
    }

    pub fn loss(&self, id: ExecutorId) -> Option<&Loss> {
        self.losses.get(&id)
    }

    /// The node of an executor, live or not.
    pub fn node(&self, id: ExecutorId) -> Option<&NodeName> {
        self.executors.get(&id).map(|executor| &executor.node)
    }

    pub fn zone(&self, node: &NodeName) -> Option<&ZoneName> {
        self.zones.get(node)
    }

    pub fn placement(&self, id: ExecutorId) -> Option<(&NodeName, Option<&ZoneName>)> {
        let node = self.node(id).filter(|_| self.is_connected(id))?;
        Some((node, self.zone(node)))
    }

    /// The node of an executor, or the zone of a node.
    pub fn enclosing(&self, place: &Location) -> Option<Location> {
        match place {
            Location::Executor(id) => self.node(*id).cloned().map(Location::Node),
            Location::Node(node) => self.zone(node).cloned().map(Location::Zone),
            Location::Zone(_) => None,
        }
    }

    /// An executor, its node and its zone, as far as they are known.
    pub fn places(&self, id: ExecutorId) -> impl Iterator<Item = Location> {
        std::iter::successors(Some(Location::Executor(id)), |place| self.enclosing(place))
    }

    /// Whether some executor there takes tasks.
    pub fn is_schedulable(&self, place: &Location) -> bool {
        match place {
            Location::Executor(id) => self.presence(*id) == Some(Presence::Schedulable),
            Location::Node(node) => self.per_node.contains_key(node),
            Location::Zone(zone) => self.per_zone.contains_key(zone),
        }
    }

    pub fn schedulable_executors(&self) -> usize {
        self.schedulable
    }

    pub fn schedulable_nodes(&self) -> usize {
        self.per_node.len()
    }

    /// How many executors have ever joined.
    pub fn joined(&self) -> u64 {
        self.joined
    }

    /// How many executors joined before this one.
    pub fn ordinal(&self, id: ExecutorId) -> Option<u64> {
        self.executors.get(&id).map(|executor| executor.ordinal)
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        let Self { executors, losses, loss_order, zones, per_node, per_zone, schedulable: _, staying: _, joined: _ } =
            self;
        footprint.cluster += executors.len() + losses.len() + loss_order.len();
        footprint.cluster += zones.len() + per_node.len() + per_zone.len();
    }

    /// An executor as messages name it: `executor 3 (pod sales-exec-3, node-2)`.
    pub fn describe(&self, id: ExecutorId) -> String {
        match self.executors.get(&id) {
            Some(Executor { name, node, .. }) => format!("executor {id} ({name}, {node})"),
            None => format!("executor {id}"),
        }
    }
}

/// Changes a count, keeping no entry for zero.
fn adjust<K: Clone + Eq + Hash>(counts: &mut Map<K, usize>, key: &K, change: isize) {
    let count = counts.remove(key).unwrap_or(0).saturating_add_signed(change);
    if count > 0 {
        counts.insert(key.clone(), count);
    }
}
