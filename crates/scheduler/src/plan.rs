//! A job's lineage, checked and indexed so that it can be walked quickly and without recursion.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::hash::{Map, Set};
use crate::{Dataset, DatasetId, Dependency, Mapping, Rerun, Shuffle, ShuffleId, Target};

/// Tables are allocated by partition count, so an absurd count must not be believed.
const MAX_PARTITIONS: u32 = 1 << 24;

/// How a dataset may differ when it is computed again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Determinism {
    Determinate,
    Unordered,
    Indeterminate,
}

impl Determinism {
    fn through(self, rerun: Rerun) -> Self {
        match (rerun, self) {
            (_, Self::Indeterminate) | (Rerun::Volatile, _) | (Rerun::OrderSensitive, Self::Unordered) => {
                Self::Indeterminate
            }
            (Rerun::Unordered, _) => Self::Unordered,
            (Rerun::LikeInput | Rerun::OrderSensitive, input) => input,
        }
    }
}

/// One dataset of a plan.
pub(crate) struct Step {
    pub dataset: Arc<Dataset>,
    /// The step of each dependency.
    parents: Vec<usize>,
    /// The nearest step, this one included, that does more than pass partitions along. Walks jump to it.
    shortcut: usize,
    determinism: Determinism,
    /// Whether a cache, hint or shuffle lies within a task's reach of this step.
    pub may_prefer: bool,
}

impl Step {
    pub fn is_indeterminate(&self) -> bool {
        self.determinism == Determinism::Indeterminate
    }

    /// The shuffles that it reads itself.
    pub fn shuffles(&self) -> impl Iterator<Item = ShuffleId> {
        self.dataset.dependencies.iter().filter_map(|dependency| match dependency {
            Dependency::Shuffle(shuffle) => Some(shuffle.id),
            Dependency::Narrow { .. } => None,
        })
    }

    fn narrow_parents(&self) -> impl DoubleEndedIterator<Item = (usize, &Mapping)> {
        self.dataset.dependencies.iter().zip(&self.parents).filter_map(|(dependency, &parent)| match dependency {
            Dependency::Narrow { mapping, .. } => Some((parent, mapping)),
            Dependency::Shuffle(_) => None,
        })
    }
}

/// A shuffle, and the step that its map tasks compute.
pub(crate) struct PlannedShuffle {
    pub shuffle: Shuffle,
    pub step: usize,
}

/// Steps are numbered in lineage order, so a parent's number is below its child's.
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub shuffles: BTreeMap<ShuffleId, PlannedShuffle>,
    /// The step that the job's last stage computes.
    pub target: usize,
}

/// What a walk does after a visit.
pub(crate) enum Then {
    VisitParents,
    SkipParents,
    Stop,
}

/// Working memory, kept from one walk to the next.
#[derive(Default)]
pub(crate) struct Trail {
    stack: Vec<(usize, u32)>,
    seen: Set<(usize, u32)>,
}

impl Plan {
    /// The error says what is wrong with the job.
    pub fn new(lineage: Vec<Arc<Dataset>>, target: &Target) -> Result<Self, String> {
        let mut plan = Self { steps: Vec::with_capacity(lineage.len()), shuffles: BTreeMap::new(), target: 0 };
        let mut numbers = Map::default();
        for dataset in lineage {
            let step = plan
                .step_for(&dataset, &numbers)
                .map_err(|problem| format!("dataset {} ({}) {problem}", dataset.id, dataset.name))?;
            numbers.insert(dataset.id, plan.steps.len());
            plan.steps.push(step);
        }
        plan.target = plan.find_target(target, &numbers)?;
        Ok(plan)
    }

    fn find_target(&mut self, target: &Target, numbers: &Map<DatasetId, usize>) -> Result<usize, String> {
        match target {
            Target::Result { dataset, partitions, .. } => {
                let &step = numbers.get(dataset).ok_or_else(|| format!("dataset {dataset} is not in its lineage"))?;
                let Dataset { name, partitions: count, .. } = &*self.steps[step].dataset;
                match partitions.iter().find(|&partition| partition >= count) {
                    Some(partition) => Err(format!("it asks for partition {partition} of {name}, which has {count}")),
                    None => Ok(step),
                }
            }
            Target::MapStage(shuffle) => {
                let step = self.add_shuffle(shuffle, numbers).map_err(|problem| format!("it {problem}"))?;
                if self.steps[step].dataset.partitions == 0 {
                    return Err(format!("shuffle {} ({}) has no input partitions", shuffle.id, shuffle.name));
                }
                Ok(step)
            }
        }
    }

    fn step_for(&mut self, dataset: &Arc<Dataset>, numbers: &Map<DatasetId, usize>) -> Result<Step, String> {
        let partitions = dataset.partitions;
        if numbers.contains_key(&dataset.id) {
            return Err("appears twice in the lineage".into());
        }
        if partitions > MAX_PARTITIONS {
            return Err(format!("has {partitions} partitions; the most is {MAX_PARTITIONS}"));
        }
        if !dataset.hints.is_empty() && dataset.hints.len() != partitions as usize {
            return Err(format!("has {partitions} partitions but hints for {}", dataset.hints.len()));
        }
        let has_places = dataset.cached || !dataset.hints.is_empty();
        let mut may_prefer = has_places;
        let mut input = Determinism::Determinate;
        let mut parents = Vec::with_capacity(dataset.dependencies.len());
        for dependency in &dataset.dependencies {
            let parent = match dependency {
                Dependency::Narrow { parent: id, mapping } => {
                    let parent = find_parent(*id, numbers)?;
                    if !fits(mapping, partitions, self.steps[parent].dataset.partitions) {
                        return Err(format!("has partitions that do not line up with those of dataset {id}"));
                    }
                    may_prefer |= self.steps[parent].may_prefer;
                    parent
                }
                Dependency::Shuffle(shuffle) => {
                    if shuffle.reducers != partitions {
                        let Shuffle { id, reducers, .. } = shuffle;
                        return Err(format!("has {partitions} partitions but shuffle {id} has {reducers} reducers"));
                    }
                    may_prefer = true;
                    input = input.max(Determinism::Unordered);
                    self.add_shuffle(shuffle, numbers)?
                }
            };
            input = input.max(self.steps[parent].determinism);
            parents.push(parent);
        }
        let shortcut = match dataset.dependencies[..] {
            [Dependency::Narrow { mapping: Mapping::OneToOne, .. }] if !has_places => self.steps[parents[0]].shortcut,
            _ => self.steps.len(),
        };
        Ok(Step { dataset: dataset.clone(), parents, shortcut, determinism: input.through(dataset.rerun), may_prefer })
    }

    fn add_shuffle(&mut self, shuffle: &Shuffle, numbers: &Map<DatasetId, usize>) -> Result<usize, String> {
        let Shuffle { id, reducers, .. } = *shuffle;
        let step = find_parent(shuffle.parent, numbers)?;
        if reducers > MAX_PARTITIONS {
            return Err(format!("has {reducers} reducers; the most is {MAX_PARTITIONS}"));
        }
        let known = self.shuffles.entry(id).or_insert_with(|| PlannedShuffle { shuffle: shuffle.clone(), step });
        if (known.step, known.shuffle.reducers) != (step, reducers) {
            return Err(format!("describes shuffle {id} differently from another dataset"));
        }
        Ok(step)
    }

    /// Visits, once each, the steps that a task computing `root` may run. `visit` says whether to go on to a step's
    /// parents. Steps that only pass partitions along are left out.
    pub fn walk_steps(&self, root: usize, mut visit: impl FnMut(usize, &Step) -> bool) {
        let mut stack = vec![self.steps[root].shortcut];
        let mut seen = Set::default();
        while let Some(number) = stack.pop() {
            let step = &self.steps[number];
            if visit(number, step) {
                let parents = step.narrow_parents().map(|(parent, _)| self.steps[parent].shortcut);
                stack.extend(parents.filter(|&parent| seen.insert(parent)));
            }
        }
    }

    /// The shuffles that tasks computing `root` may read, in order, looking no further than any step that `stops`.
    pub fn shuffles_read(&self, root: usize, stops: impl Fn(&Step) -> bool) -> Vec<ShuffleId> {
        let mut shuffles = Vec::new();
        self.walk_steps(root, |_, step| {
            let open = !stops(step);
            if open {
                shuffles.extend(step.shuffles());
            }
            open
        });
        shuffles.sort_unstable();
        shuffles.dedup();
        shuffles
    }

    /// Visits, once each and depth first in dependency order, the partitions that one task may compute.
    pub fn walk_partitions(
        &self,
        root: usize,
        partition: u32,
        trail: &mut Trail,
        mut visit: impl FnMut(usize, &Step, u32) -> Then,
    ) {
        let Trail { stack, seen } = trail;
        stack.clear();
        seen.clear();
        stack.push((self.steps[root].shortcut, partition));
        while let Some(entry @ (number, partition)) = stack.pop() {
            // With no other branch waiting, nothing can lead here again, so a plain chain records nothing.
            let repeated = if stack.is_empty() { seen.contains(&entry) } else { !seen.insert(entry) };
            if repeated {
                continue;
            }
            let step = &self.steps[number];
            match visit(number, step, partition) {
                Then::VisitParents => {}
                Then::SkipParents => continue,
                Then::Stop => return,
            }
            for (parent, mapping) in step.narrow_parents().rev() {
                let Step { shortcut, dataset, .. } = &self.steps[parent];
                let at = |partition| (*shortcut, partition);
                match mapping {
                    Mapping::OneToOne => stack.push(at(partition)),
                    Mapping::Offset(offset) => {
                        stack.extend(partition.checked_sub(*offset).filter(|&own| own < dataset.partitions).map(at));
                    }
                    Mapping::Listed { first, lists } => {
                        if let Some(list) = partition.checked_sub(*first).and_then(|own| lists.get(own as usize)) {
                            stack.extend(list.iter().rev().copied().map(at));
                        }
                    }
                }
            }
        }
    }
}

fn find_parent(id: DatasetId, numbers: &Map<DatasetId, usize>) -> Result<usize, String> {
    numbers.get(&id).copied().ok_or_else(|| format!("reads dataset {id}, which does not come before it in the lineage"))
}

fn fits(mapping: &Mapping, partitions: u32, parent_partitions: u32) -> bool {
    match mapping {
        Mapping::OneToOne => partitions == parent_partitions,
        Mapping::Offset(offset) => offset.checked_add(parent_partitions).is_some_and(|end| end <= partitions),
        Mapping::Listed { first, lists } => {
            *first as usize + lists.len() <= partitions as usize
                && lists.iter().flatten().all(|&listed| listed < parent_partitions)
        }
    }
}
