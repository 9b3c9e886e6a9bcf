//! Executors joining and being lost, alone or with their node or zone, and caches running short of room.

use firesteel_scheduler::{ExecutorId, Input, Loss, LossKind};

use crate::coverage::Seen;
use crate::executors::{Executor, Health};
use crate::scenario::{NODES, node_name, zone_name, zone_of};
use crate::world::{Action, Millis, World};

/// The longest that the driver takes to learn an executor's fate. `Config::loss_wait` counts on such a bound.
const LONGEST_SUSPENSE: u32 = 15_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Crash,
    Disruption,
    /// The driver hears nothing more from it, but it goes on running.
    Silence,
    Retirement,
}

impl World {
    /// Has an executor start no more than `longest` milliseconds from now.
    pub fn order_executor(&mut self, longest: u32) {
        self.executors_starting += 1;
        self.within(longest, Action::StartExecutor);
    }

    pub fn start_executor(&mut self) {
        self.executors_starting -= 1;
        let executor = ExecutorId(self.executors_started);
        self.executors_started += 1;
        let node = self.random.below(NODES);
        if self.labelled_nodes.insert(node) {
            let late = self.random.chance(0.3);
            self.referee.coverage.note_if(late, Seen::LateZones);
            let lag = if late { self.random.within(10..=3000) } else { 0 };
            self.tell_at(self.now + Millis::from(lag), Input::NodeZone(node_name(node), zone_of(node).map(zone_name)));
        }
        self.executors.insert(executor, Executor::on(node));
        let cores = self.scenario.config.task_cpus + self.random.below(4);
        let name = format!("pod {executor}");
        self.report(executor, Input::ExecutorAdded { executor, name, node: node_name(node), cores });
    }

    pub fn make_trouble(&mut self) {
        if self.scenario.outages > 0 && self.random.chance(self.scenario.rates.outage) {
            self.scenario.outages -= 1;
            self.outage();
        }
        if self.random.chance(self.scenario.rates.eviction) {
            let blocks =
                self.executors.iter().flat_map(|(&id, executor)| executor.cache.keys().map(move |&at| (id, at)));
            let Some((id, block)) = self.random.pick(blocks) else { return };
            self.executors.entry(id).and_modify(|executor| drop(executor.cache.remove(&block)));
            self.note(Seen::Evictions);
            self.report(id, Input::BlockEvicted(id, block.0, block.1));
        }
    }

    pub fn turn_over(&mut self) {
        if self.scenario.turnover == 0 {
            return;
        }
        if let Some((id, _)) = self.random.pick(self.healthy()) {
            self.scenario.turnover -= 1;
            self.lose(id, Fate::Disruption);
        }
        self.within(4000, Action::TurnOver);
    }

    fn outage(&mut self) {
        let mut victims = self.healthy();
        let Some(&(first, node)) = self.random.pick(&victims) else { return };
        match self.random.below(8) {
            0 => {
                self.note(Seen::ZonesLost);
                victims.retain(|&(_, other)| zone_of(other) == zone_of(node));
            }
            1 => {
                self.note(Seen::NodesLost);
                victims.retain(|&(_, other)| other == node);
                self.labelled_nodes.remove(&node);
                self.at(self.now, Action::Tell(Input::NodeZone(node_name(node), None)));
            }
            _ => victims = vec![(first, node)],
        }
        if self.random.chance(self.scenario.rates.drain) {
            return victims.into_iter().for_each(|(id, _)| self.drain(id));
        }
        let crash = self.random.chance(self.scenario.rates.crash);
        let fate = if crash { Fate::Crash } else { self.random.one_of([Fate::Disruption, Fate::Silence]) };
        for (id, _) in victims {
            self.lose(id, fate);
        }
    }

    /// Each with its node.
    fn healthy(&self) -> Vec<(ExecutorId, u32)> {
        let well = self.executors.iter().filter(|(_, executor)| executor.health == Health::Well);
        well.map(|(&id, executor)| (id, executor.node)).collect()
    }

    pub fn lose(&mut self, id: ExecutorId, fate: Fate) {
        self.trace(format_args!("executor {id} meets its fate: {fate:?}"));
        let longest = self.random.one_of([10, 500, LONGEST_SUSPENSE]);
        let known_at = self.now + Millis::from(self.random.within(0..=longest));
        if fate == Fate::Silence {
            let health = Health::Silent { until: known_at, serves_peers: self.random.chance(0.5) };
            self.executors.entry(id).and_modify(|executor| executor.health = health);
        } else {
            self.executors.remove(&id);
            if self.random.chance(0.6) {
                let noticed_at = self.now + Millis::from(self.random.below(20));
                self.tell_at(noticed_at, Input::ExecutorDisconnected(id));
            }
        }
        let (kind, seen) = match fate {
            Fate::Retirement => (LossKind::Retired, None),
            Fate::Crash => (LossKind::Crashed, Some(Seen::Crashes)),
            Fate::Disruption => (LossKind::Disrupted, Some(Seen::Disruptions)),
            Fate::Silence => (LossKind::Disrupted, Some(Seen::Silences)),
        };
        if let Some(seen) = seen {
            self.note(seen);
        }
        if kind == LossKind::Disrupted {
            self.referee.budgets.note_disruption(id);
        }
        self.tell_at(known_at, Input::ExecutorLost(id, Loss { kind, message: format!("{fate:?}"), advice: None }));
        if self.scenario.config.allocation.is_none() {
            let longest = self.random.one_of([50, 2000]);
            self.order_executor(longest);
        }
    }
}
