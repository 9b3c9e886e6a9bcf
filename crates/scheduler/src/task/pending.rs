//! A task set's unlaunched tasks, queued under every executor, node and zone that they prefer.
//!
//! Queues are stacks, so a requeued task goes first. A task that leaves stays in them until it surfaces, and counts
//! are kept beside them, so no operation has to search.

use std::cmp::Reverse;

use crate::cluster::Cluster;
use crate::hash::Map;
use crate::{ExecutorId, Locality, Location};

/// The tasks that prefer one place.
struct Queue {
    place: Location,
    /// The queue of this executor's node, or of this node's zone.
    enclosing: Option<usize>,
    /// Every task linked to an executor's or node's queue, waiting or not, to relink when `enclosing` changes.
    members: Vec<usize>,
    stack: Vec<usize>,
    waiting: usize,
    schedulable: bool,
}

struct Entry {
    /// The queues of the places that the task named, then of those that they imply.
    queues: Vec<usize>,
    named: usize,
    waiting: bool,
}

#[derive(Default)]
pub(super) struct PendingTasks {
    entries: Vec<Entry>,
    queues: Vec<Queue>,
    by_place: Map<Location, usize>,
    no_preference: Vec<usize>,
    all: Vec<usize>,
    /// For each rung, the sum of `waiting` over its schedulable queues.
    launchable: [usize; 5],
}

impl PendingTasks {
    /// Queues tasks with these preferences, the first on top.
    pub fn new<'a>(preferences: impl ExactSizeIterator<Item = &'a [Location]>, cluster: &Cluster) -> Self {
        let mut pending = Self { entries: Vec::with_capacity(preferences.len()), ..Self::default() };
        for places in preferences {
            let mut queues = Vec::with_capacity(places.len() * 3);
            queues.extend(places.iter().map(|place| pending.queue_for(place, cluster)));
            queues.sort_unstable();
            queues.dedup();
            let index = pending.entries.len();
            pending.entries.push(Entry { named: queues.len(), queues, waiting: false });
            pending.link(index, &[]);
        }
        for index in (0..pending.entries.len()).rev() {
            pending.push(index);
        }
        pending
    }

    pub fn push(&mut self, index: usize) {
        let entry = &mut self.entries[index];
        entry.waiting = true;
        for &queue in &entry.queues {
            self.queues[queue].stack.push(index);
        }
        if entry.queues.is_empty() {
            self.no_preference.push(index);
        }
        self.all.push(index);
        self.count(index, 1);
    }

    pub fn remove(&mut self, index: usize) {
        if std::mem::take(&mut self.entries[index].waiting) {
            self.count(index, -1);
            top(&mut self.all, |index| self.entries[index].waiting);
        }
    }

    pub fn len(&self) -> usize {
        self.launchable[Locality::Any as usize]
    }

    /// Whether some executor, busy or not, could launch a task at this rung.
    pub fn has(&self, rung: Locality) -> bool {
        self.launchable[rung as usize] > 0
    }

    /// The waiting tasks, some of them perhaps twice.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.all.iter().rev().copied().filter(|&index| self.entries[index].waiting)
    }

    /// The first task that an executor can launch at a rung.
    pub fn first(&mut self, rung: Locality, executor: ExecutorId, cluster: &Cluster) -> Option<usize> {
        let entries = &self.entries;
        let place = match rung {
            Locality::ProcessLocal => Location::Executor(executor),
            Locality::NodeLocal => Location::Node(cluster.node(executor)?.clone()),
            Locality::RackLocal => Location::Zone(cluster.zone(cluster.node(executor)?)?.clone()),
            Locality::NoPref => return top(&mut self.no_preference, |index| entries[index].waiting),
            Locality::Any => return top(&mut self.all, |index| entries[index].waiting),
        };
        let queue = *self.by_place.get(&place)?;
        top(&mut self.queues[queue].stack, |index| entries[index].waiting && entries[index].queues.contains(&queue))
    }

    /// How near an executor is to a task's data.
    pub fn locality(&self, index: usize, executor: ExecutorId, cluster: &Cluster) -> Locality {
        let queues = &self.entries[index].queues;
        if queues.is_empty() {
            return Locality::ProcessLocal;
        }
        let preferred = |place: &Location| self.by_place.get(place).is_some_and(|queue| queues.contains(queue));
        cluster.places(executor).find(preferred).map_or(Locality::Any, |place| rung_of(&place))
    }

    pub fn is_preferred(&self, place: &Location) -> bool {
        self.by_place.contains_key(place)
    }

    /// The nearest rung that any task's preferences could give it.
    pub fn nearest_preference(&self) -> Option<Locality> {
        self.queues.iter().map(|queue| rung_of(&queue.place)).min()
    }

    /// How many waiting tasks prefer each place.
    pub fn demand(&self) -> impl Iterator<Item = (&Location, usize)> {
        self.queues.iter().filter(|queue| queue.waiting > 0).map(|queue| (&queue.place, queue.waiting))
    }

    /// Catches up with a change in what encloses a place, or in whether it takes tasks.
    pub fn refresh(&mut self, place: &Location, cluster: &Cluster) {
        let Some(&number) = self.by_place.get(place) else { return };
        let enclosing = cluster.enclosing(place).map(|outer| self.queue_for(&outer, cluster));
        let queue = &mut self.queues[number];
        let schedulable = cluster.is_schedulable(place);
        let launchable = &mut self.launchable[rung_of(place) as usize];
        match (std::mem::replace(&mut queue.schedulable, schedulable), schedulable) {
            (false, true) => *launchable += queue.waiting,
            (true, false) => *launchable -= queue.waiting,
            _ => {}
        }
        if std::mem::replace(&mut queue.enclosing, enclosing) != enclosing {
            let mut members = queue.members.clone();
            members.sort_unstable_by_key(|&index| Reverse(index));
            for index in members {
                self.relink(index);
            }
        }
    }

    fn queue_for(&mut self, place: &Location, cluster: &Cluster) -> usize {
        if let Some(&number) = self.by_place.get(place) {
            return number;
        }
        let first = self.queues.len();
        let mut next = Some(place.clone());
        while let Some(place) = next {
            let outer = cluster.enclosing(&place);
            let known = outer.as_ref().and_then(|outer| self.by_place.get(outer)).copied();
            let number = self.queues.len();
            self.by_place.insert(place.clone(), number);
            self.queues.push(Queue {
                schedulable: cluster.is_schedulable(&place),
                place,
                enclosing: outer.as_ref().map(|_| known.unwrap_or(number + 1)),
                members: Vec::new(),
                stack: Vec::new(),
                waiting: 0,
            });
            next = outer.filter(|_| known.is_none());
        }
        first
    }

    /// Adds the queues that a task's named places imply, and enters it in those that are not in `before`.
    fn link(&mut self, index: usize, before: &[usize]) {
        let entry = &mut self.entries[index];
        let mut position = 0;
        while let Some(&number) = entry.queues.get(position) {
            position += 1;
            let queue = &mut self.queues[number];
            entry.queues.extend(queue.enclosing.filter(|outer| !entry.queues.contains(outer)));
            if before.contains(&number) {
                continue;
            }
            if !matches!(queue.place, Location::Zone(_)) {
                queue.members.push(index);
            }
            if entry.waiting {
                queue.stack.push(index);
            }
        }
    }

    fn relink(&mut self, index: usize) {
        let weight = isize::from(self.entries[index].waiting);
        self.count(index, -weight);
        let entry = &mut self.entries[index];
        let before = entry.queues.clone();
        entry.queues.truncate(entry.named);
        self.link(index, &before);
        self.count(index, weight);
    }

    fn count(&mut self, index: usize, change: isize) {
        let apply = |count: &mut usize| *count = count.saturating_add_signed(change);
        let queues = &self.entries[index].queues;
        for &number in queues {
            let queue = &mut self.queues[number];
            apply(&mut queue.waiting);
            if queue.schedulable {
                apply(&mut self.launchable[rung_of(&queue.place) as usize]);
            }
        }
        if queues.is_empty() {
            apply(&mut self.launchable[Locality::NoPref as usize]);
        }
        apply(&mut self.launchable[Locality::Any as usize]);
    }
}

fn rung_of(place: &Location) -> Locality {
    match place {
        Location::Executor(_) => Locality::ProcessLocal,
        Location::Node(_) => Locality::NodeLocal,
        Location::Zone(_) => Locality::RackLocal,
    }
}

/// Pops the tasks that no longer belong, and returns the first that does.
fn top(stack: &mut Vec<usize>, belongs: impl Fn(usize) -> bool) -> Option<usize> {
    while stack.pop_if(|index| !belongs(*index)).is_some() {}
    stack.last().copied()
}
