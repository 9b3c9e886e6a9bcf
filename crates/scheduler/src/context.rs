//! What both halves of the scheduler share: the time, the settings, the cluster and the queues that lead out.

use std::collections::VecDeque;

use crate::cluster::Cluster;
use crate::{Command, Config, Event, Time};

pub(crate) struct Context {
    pub now: Time,
    pub config: Config,
    pub cluster: Cluster,
    pub commands: VecDeque<Command>,
    pub events: VecDeque<Event>,
}

impl Context {
    pub fn new(config: Config) -> Self {
        Self {
            now: Time::default(),
            config,
            cluster: Cluster::default(),
            commands: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    pub fn command(&mut self, command: Command) {
        self.commands.push_back(command);
    }

    pub fn event(&mut self, event: Event) {
        self.events.push_back(event);
    }
}
