//! Dynamic allocation: how many executors the work calls for, and which idle ones to give up.

mod idle;
mod target;

use self::idle::IdleExecutors;
use self::target::Target;
use crate::cluster::Departure;
use crate::context::Context;
use crate::dag::DagScheduler;
use crate::{Allocation, Command, Footprint, Time};

pub(crate) struct Allocator {
    target: Target,
    idle: IdleExecutors,
}

impl Allocator {
    pub fn new(rule: &Allocation) -> Self {
        Self { target: Target::new(rule), idle: IdleExecutors::new(rule) }
    }

    pub fn wanted(&self) -> u32 {
        self.target.executors()
    }

    /// Runs rounds of offers, and adjusts the target and the cluster to what they leave.
    pub fn offer_and_adjust(&mut self, cx: &mut Context, dag: &mut DagScheduler) {
        self.target.fit(dag.tasks.load());
        // A retirement can end a locality wait or send a retry back, so it calls for another round.
        loop {
            let expected = cx.config.startup_executors.min(self.wanted());
            dag.tasks.offer(cx, dag.outputs.epoch(), expected);
            while let Some(executor) = dag.tasks.poll_turned() {
                let is_idle = cx.cluster.is_staying(executor) && dag.tasks.running_on(executor) == 0;
                self.idle.set(executor, is_idle.then_some(cx.now));
            }
            if self.idle.expire(cx.now, &dag.caches) {
                self.target.give_up_initial();
            }
            self.target.fit(dag.tasks.load());
            self.target.grow(cx.now, dag.tasks.load(), cx.cluster.staying());
            if !self.retire_surplus(cx, dag) {
                return;
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.target.deadline().into_iter().chain(self.idle.deadline()).min()
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        self.idle.measure(footprint);
    }

    /// Returns whether any executor was retired.
    fn retire_surplus(&mut self, cx: &mut Context, dag: &mut DagScheduler) -> bool {
        // An output with no backup needs an executor to hold it, even if it has yet to move there from one that drains.
        let floor = self.wanted().max(u32::from(!dag.outputs.are_all_backed_up()));
        let mut retired = false;
        while cx.cluster.staying() > floor
            && let Some(executor) = self.idle.pop_expired()
        {
            dag.tasks.decommission_executor(cx, executor, Departure::Retiring);
            dag.outputs.forget_locations();
            cx.command(Command::Retire(executor));
            retired = true;
        }
        retired
    }
}
