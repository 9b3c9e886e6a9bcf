//! Operators that move frames between partitions, and never look inside one.

use firesteel_runtime::{Result, ShuffleReader, ShuffleWriter, TaskError, TaskResult};
use firesteel_scheduler::Rerun;
use firesteel_storage::Residence;
use serde::{Deserialize, Serialize};

use super::chunk::{self, Elements};
use super::{Chunks, Frames, Site};
use crate::Rdd;
use crate::batches::{self, BATCH_BYTES};
use crate::graph::Shape;
use crate::ops::multiple::union;

/// How a shuffle finds a frame's reducer.
#[derive(Serialize, Deserialize)]
pub enum Routing {
    /// Each frame comes after one that holds its reducer's number, in eight big-endian bytes.
    Numbered,
    /// The reducers take frames in turn. This is the first for each map task.
    RoundRobin(Vec<u32>),
}

impl Frames {
    /// This dataset's partitions, and then those of the others.
    pub fn union(&self, site: &Site, others: &[Self]) -> Result<Self> {
        Self::of(union(&self.rdd.driver, site, std::iter::once(self).chain(others).map(|frames| &frames.rdd)))
    }

    /// Each partition is followed by the same one of the others, which are partitioned alike.
    pub fn union_by_partition(&self, site: &Site, others: &[Self]) -> Result<Self> {
        let mut shape = Shape::like(&self.node, Rerun::LikeInput);
        for other in others {
            let parents = self.rdd.beside(&other.rdd, site, Rerun::LikeInput)?.parents;
            shape.parents.extend(parents.into_iter().skip(1));
        }
        Self::of(Rdd::new(&self.rdd.driver, site, Ok((shape, others.len() + 1)), |parents, step| {
            let step = step.clone();
            Ok(batches::chain((0..**parents).map(move |parent| step.input(parent))))
        }))
    }

    /// Joins neighbouring partitions until there are at most `partitions`.
    pub fn coalesce(&self, site: &Site, partitions: usize) -> Result<Self> {
        Self::of(self.rdd.coalesce_at(site, partitions))
    }

    /// A shuffle. Reducers read their map outputs in order, so that a task which runs again meets the same input.
    pub fn shuffle(&self, site: &Site, partitions: usize, routing: Routing) -> Result<Self> {
        let reducers = site.partitions(partitions)?;
        let input = match routing {
            Routing::Numbered => self.rdd.clone(),
            Routing::RoundRobin(_) => self.rdd.narrow(site, Rerun::OrderSensitive, (), |_, _, input| Ok(input)),
        };
        let planned = Ok((reducers, (reducers, routing)));
        let planned = input.map_stage(site, planned, |(reducers, routing), step, input, writer| match routing {
            Routing::Numbered => write_numbered(input, *reducers, writer),
            Routing::RoundRobin(firsts) => write_in_turn(input, firsts[step.partition as usize], *reducers, writer),
        });
        Self::of(Rdd::new(&self.rdd.driver, site, planned, |shuffle, step| {
            Ok(Box::new(ShuffleReader::open_in_order(
                &step.task,
                **shuffle,
                step.partition..step.partition + 1,
                |_| true,
            )?))
        }))
    }

    /// An element of each side in turn. `widths` are the numbers of frames in an element of each.
    pub fn zip(&self, site: &Site, other: &Self, widths: [usize; 2]) -> Result<Self> {
        let planned = self.rdd.beside(&other.rdd, site, Rerun::OrderSensitive).map(|shape| (shape, widths));
        Self::of(Rdd::new(&self.rdd.driver, site, planned, |widths, step| {
            let mut left = Elements::new(step.input(0)?, widths[0]);
            let mut right = Elements::new(step.input(1)?, widths[1]);
            let partition = step.partition;
            Ok(batches::from_fn(&step.task, move || {
                let mut pair = Vec::new();
                let has_left = left.read_into(&mut pair)?;
                if has_left != right.read_into(&mut pair)? {
                    return Err(TaskError::fatal(format!(
                        "the two sides of a zip differ in length in partition {partition}"
                    )));
                }
                Ok(has_left.then_some(pair))
            }))
        }))
    }

    /// Like [`zip`](Self::zip), for every pair of an element here and one of `other`.
    pub fn cartesian(&self, site: &Site, other: &Self, widths: [usize; 2]) -> Result<Self> {
        let (shape, right_partitions) = self.rdd.crossed(&other.rdd, site, Rerun::LikeInput)?;
        Self::of(Rdd::new(&self.rdd.driver, site, Ok((shape, (right_partitions, widths))), |state, step| {
            let (right_partitions, widths) = **state;
            let parts = step.task.parts_writer(Residence::MemoryUpTo(usize::MAX));
            let stored = chunk::store(step.input_at(1, step.partition % right_partitions)?, parts)?;
            let mut left = Elements::new(step.input_at(0, step.partition / right_partitions)?, widths[0]);
            let mut right = Elements::new(Box::new(std::iter::empty()), widths[1]);
            let mut left_element = Vec::new();
            let mut right_element = Vec::new();
            Ok(batches::from_fn(&step.task, move || {
                let mut pairs = Vec::new();
                while pairs.len() < BATCH_BYTES {
                    if right.read_into(&mut right_element)? {
                        pairs.extend_from_slice(&left_element);
                        pairs.append(&mut right_element);
                        continue;
                    }
                    left_element.clear();
                    if !left.read_into(&mut left_element)? {
                        break;
                    }
                    right = Elements::new(chunk::stored(&stored), widths[1]);
                }
                Ok(Some(pairs).filter(|pairs| !pairs.is_empty()))
            }))
        }))
    }
}

fn write_numbered(input: Chunks, reducers: u32, writer: &mut ShuffleWriter) -> TaskResult<()> {
    let mut reducer = None;
    for chunk in input {
        for frame in chunk::frames(&chunk?) {
            match reducer.take() {
                Some(reducer) => writer.write_encoded(reducer, frame)?,
                None => {
                    let number = chunk::content(frame).try_into().map(u64::from_be_bytes).ok();
                    let number = number.filter(|&number| number < reducers.into());
                    reducer = Some(number.ok_or_else(|| TaskError::fatal("a record names no partition"))? as usize);
                }
            }
        }
    }
    Ok(())
}

fn write_in_turn(input: Chunks, first: u32, reducers: u32, writer: &mut ShuffleWriter) -> TaskResult<()> {
    let mut turns = (0..reducers as usize).cycle().skip(first as usize);
    for chunk in input {
        for (frame, reducer) in chunk::frames(&chunk?).zip(&mut turns) {
            writer.write_encoded(reducer, frame)?;
        }
    }
    Ok(())
}
