//! The executors that the driver is connected to: where they are, and whether they are still heard from.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use firesteel_scheduler::{ExecutorId, Holder, NodeName, ZoneName};
use foldhash::HashMap;

use super::inbox::Connection;
use crate::event::ShuffleRead;
use crate::map_table::RecentTables;
use crate::protocol::{Answer, Hello, Peer, Source, ToExecutor};

struct Live {
    connection: Connection,
    name: String,
    address: Option<SocketAddr>,
    silent: Duration,
    /// Messages that go with the next one, or at the next tick.
    deferred: Vec<ToExecutor>,
    tables: RecentTables,
}

impl Live {
    fn flush(&mut self) {
        self.deferred.drain(..).for_each(|message| self.connection.outgoing.send(message));
    }

    fn send(&mut self, mut message: ToExecutor) {
        if let ToExecutor::Answer(_, Answer::MapBlocks(Ok(blocks))) = &mut message {
            self.tables.shorten(blocks);
        }
        self.flush();
        self.connection.outgoing.send(message);
    }
}

#[derive(Default)]
pub struct Executors {
    live: BTreeMap<ExecutorId, Live>,
    gone: HashSet<ExecutorId>,
    /// Kept for executors that are gone too, since a task may report late what it read from them.
    nodes: HashMap<ExecutorId, NodeName>,
    zones: BTreeMap<NodeName, ZoneName>,
}

impl Executors {
    /// Admits an executor, unless its number has been used or written off.
    pub fn admit(&mut self, hello: &Hello, connection: Connection) -> bool {
        let new = !self.gone.contains(&hello.executor) && !self.live.contains_key(&hello.executor);
        if new {
            self.live.insert(
                hello.executor,
                Live {
                    connection,
                    name: hello.name.clone(),
                    address: hello.address,
                    silent: Duration::ZERO,
                    deferred: Vec::new(),
                    tables: RecentTables::default(),
                },
            );
            self.nodes.insert(hello.executor, hello.node.clone());
        }
        new
    }

    /// Hangs up on an executor for good. False if that had been done already.
    pub fn remove(&mut self, executor: ExecutorId) -> bool {
        if self.live.remove(&executor).is_some() {
            self.broadcast(&ToExecutor::ForgetPeer(executor));
        }
        self.gone.insert(executor)
    }

    /// What messages call an executor.
    pub fn describe(&self, executor: ExecutorId) -> String {
        match (self.live.get(&executor), self.nodes.get(&executor)) {
            (Some(live), Some(node)) => format!("executor {executor} ({}, {node})", live.name),
            _ => format!("executor {executor}, which never registered"),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub fn send(&mut self, executor: ExecutorId, message: ToExecutor) {
        if let Some(live) = self.live.get_mut(&executor) {
            live.send(message);
        }
    }

    pub fn broadcast(&mut self, message: &ToExecutor) {
        self.live.values_mut().for_each(|live| live.send(message.clone()));
    }

    /// Sends a message that only frees something, and so is not worth a write and a wake-up of its own. It keeps its
    /// place in the order.
    pub fn send_later(&mut self, executor: ExecutorId, message: ToExecutor) {
        if let Some(live) = self.live.get_mut(&executor) {
            live.deferred.push(message);
        }
    }

    pub fn broadcast_later(&mut self, message: &ToExecutor) {
        self.live.values_mut().for_each(|live| live.deferred.push(message.clone()));
    }

    /// Sends what was left for later.
    pub fn flush(&mut self) {
        self.live.values_mut().for_each(Live::flush);
    }

    pub fn peer(&self, executor: ExecutorId) -> Peer {
        Peer { executor, address: self.live.get(&executor).and_then(|live| live.address) }
    }

    pub fn source(&self, holder: Holder) -> Source {
        match holder {
            Holder::Executor(executor) => Source::Executor(self.peer(executor)),
            Holder::Backup => Source::Backup,
        }
    }

    pub fn is_live(&self, executor: ExecutorId) -> bool {
        self.live.contains_key(&executor)
    }

    fn zone(&self, executor: ExecutorId) -> Option<&ZoneName> {
        self.nodes.get(&executor).and_then(|node| self.zones.get(node))
    }

    /// The `eligible` executors in the order in which they should take over from one that leaves: those in its zone, then
    /// those in other zones, and last those on its own node, which is likely to be going too.
    pub fn nearest_first(&self, leaving: ExecutorId, eligible: impl Fn(ExecutorId) -> bool) -> [Vec<ExecutorId>; 3] {
        self.by_distance(leaving, self.live.keys().copied().filter(|&peer| eligible(peer)))
    }

    fn by_distance(&self, leaving: ExecutorId, peers: impl Iterator<Item = ExecutorId>) -> [Vec<ExecutorId>; 3] {
        let mut groups: [Vec<_>; 3] = Default::default();
        for peer in peers {
            let shares_node = self.nodes.get(&peer) == self.nodes.get(&leaving);
            groups[if shares_node { 2 } else { usize::from(self.zone(peer) != self.zone(leaving)) }].push(peer);
        }
        groups
    }

    /// Counts one more `tick` against each executor that has said nothing, and gives those that reached `limit`. Silence
    /// is counted in ticks that the driver itself lived through, so a driver that stalls blames nobody.
    pub fn silent(&mut self, tick: Duration, limit: Duration) -> Vec<ExecutorId> {
        for live in self.live.values_mut() {
            live.silent = if live.connection.heard.swap(false, Relaxed) { Duration::ZERO } else { live.silent + tick };
        }
        self.live.iter().filter(|(_, live)| live.silent >= limit).map(|(&executor, _)| executor).collect()
    }

    /// Takes a new map of zones, and gives the nodes whose zone it changes.
    pub fn set_zones(&mut self, zones: BTreeMap<NodeName, ZoneName>) -> Vec<(NodeName, Option<ZoneName>)> {
        let old = std::mem::replace(&mut self.zones, zones);
        let removed = old.keys().filter(|node| !self.zones.contains_key(node)).map(|node| (node.clone(), None));
        let changed = self.zones.iter().filter(|&(node, zone)| old.get(node) != Some(zone));
        removed.chain(changed.map(|(node, zone)| (node.clone(), Some(zone.clone())))).collect()
    }

    /// Sorts what a task read by how far it came.
    pub fn classify(&self, reader: ExecutorId, sources: &[(Holder, u64)]) -> ShuffleRead {
        let node = |executor| self.nodes.get(&executor);
        let own_node = node(reader);
        let own_zone = self.zone(reader);
        let mut read = ShuffleRead::default();
        for &(source, bytes) in sources {
            *match source {
                Holder::Backup => &mut read.backup,
                Holder::Executor(source) if source == reader => &mut read.same_executor,
                Holder::Executor(source) if node(source) == own_node => &mut read.same_node,
                Holder::Executor(source) if self.zone(source) == own_zone => &mut read.same_zone,
                Holder::Executor(_) => &mut read.other_zone,
            } += bytes;
        }
        read
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heirs_are_sought_in_the_same_zone_then_in_others_then_on_the_same_node() {
        let nodes = (1..).map(ExecutorId).zip(["a1", "a1", "b1", "a2"].map(NodeName::from)).collect();
        let zones = [("a1", "a"), ("a2", "a"), ("b1", "b")].map(|(node, zone)| (node.into(), zone.into())).into();
        let executors = Executors { nodes, zones, ..Executors::default() };

        let groups = executors.by_distance(ExecutorId(1), (2..=4).map(ExecutorId));

        assert_eq!(groups, [4, 3, 2].map(|peer| vec![ExecutorId(peer)]));
    }
}
