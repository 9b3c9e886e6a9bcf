//! Ends a stage at a shuffle, measures it, and starts the next stage from it.
//!
//! ```text
//! Filter             Stage 2   Read stage 1, with a task for each run of small partitions
//!   Scan       =>    Stage 1   Filter, then a shuffle
//!                                Scan
//! ```

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::datatypes::SchemaRef;
use firesteel_runtime::codec;
use firesteel_storage::format_bytes;

use super::choices::ShuffleSizes;
use super::{Fragment, KeyExpr, Planner};
use crate::exec_error::Result;
use crate::stage::{
    Accumulator, Copies, Exchange, Holders, Origin, Partitioning, ShuffleSlice, ShuffleStats, Sink, SkewSplit, Source,
    SourceExec, row_bytes,
};

/// A guess that stands for a measured size is cut to this, so that sums of sizes cannot overflow.
const MAX_GUESSED_BYTES: u64 = 1 << 56;

/// A reader is told of every output for its reducer, and the driver keeps a size for each reducer of each output. With
/// this many reducers, neither grows with the square of the partitions.
const MAX_REDUCERS_OF_KEPT_ROWS: u32 = 256;

/// Where a map stage's rows go.
struct MapOutput {
    partitioning: Partitioning,
    reducers: u32,
    /// The most that its tasks together send the driver with their reports.
    max_copied_bytes: u64,
}

fn title_for(keys: &[KeyExpr], purpose: &str) -> String {
    let names: Vec<_> = keys.iter().map(ToString::to_string).collect();
    format!("shuffle by {} for {purpose}", names.join(", "))
}

/// The output of a map stage that has run.
pub struct Shuffled {
    exchange: Arc<Exchange>,
    pub schema: SchemaRef,
    pub sizes: ShuffleSizes,
    /// All the rows, encoded, if the driver has them.
    pub on_driver: Option<Vec<Bytes>>,
}

impl Shuffled {
    pub fn is_indeterminate(&self) -> bool {
        self.exchange.stage.is_indeterminate
    }

    /// The map stage's name, as it may be shown.
    pub fn name(&self) -> Arc<str> {
        Arc::clone(&self.exchange.shuffle.name)
    }

    /// What a leaf that reads the rows says of itself.
    pub fn origin(&self) -> Origin {
        self.origin_with("")
    }

    fn origin_with(&self, remark: &str) -> Origin {
        let number = self.exchange.stage.number();
        let label = format!("Read stage {number} ({}{remark})", format_bytes(self.sizes.total.bytes));
        Origin { label, stage_number: Some(number), ..Origin::default() }
    }

    /// A leaf that has the partitions which [`Planner::keep_partitions`] was given.
    pub fn read_partitions(&self, schema: SchemaRef, origin: Origin) -> SourceExec {
        let (count, reducers) = (self.sizes.maps, self.sizes.reducers());
        let slice = |index| {
            let reducer = index % reducers;
            ShuffleSlice { split: SkewSplit { index, count }, ..ShuffleSlice::whole(reducer..reducer + 1) }
        };
        self.source(schema, (0..count).map(slice).collect(), origin)
    }

    /// The start of a stage that has a task for each of `slices`.
    pub fn read(&self, slices: Vec<ShuffleSlice>) -> Fragment {
        let tasks = slices.len();
        let bytes = self.sizes.total.bytes;
        let skew = match slices.iter().filter(|slice| slice.is_split()).count() {
            0 => String::new(),
            split => format!(", {split} tasks share skewed partitions"),
        };
        let origin = self.origin_with(&skew);
        Fragment::new(Arc::new(self.source(Arc::clone(&self.schema), slices, origin)), tasks, bytes)
    }

    /// The start of a stage that has a task for each reducer.
    pub fn read_each(&self) -> Fragment {
        self.read((0..self.sizes.reducers()).map(|reducer| ShuffleSlice::whole(reducer..reducer + 1)).collect())
    }

    /// A leaf with a task for each of `slices`. The shuffle and its size are added to `origin`.
    fn source(&self, schema: SchemaRef, slices: Vec<ShuffleSlice>, origin: Origin) -> SourceExec {
        let exchange = Some(Arc::clone(&self.exchange));
        let origin = Origin { tasks: slices.len(), bytes: self.sizes.total.bytes, exchange, ..origin };
        SourceExec::new(schema, Source::Shuffle(self.exchange.shuffle.id, slices), origin)
    }
}

impl Planner<'_> {
    /// Runs `input` as a map stage. `keys` are what the partitioning goes by.
    pub(super) async fn shuffle(
        &self,
        input: &Fragment,
        keys: &[KeyExpr],
        partitioning: Partitioning,
        reducers: u32,
        title: &str,
    ) -> Result<Shuffled> {
        self.run_map_stage(input, keys, MapOutput { partitioning, reducers, max_copied_bytes: 0 }, title).await
    }

    /// Runs `input`, and keeps each of its partitions on the executor that computed it.
    pub(super) async fn keep_partitions(
        &self,
        input: &Fragment,
        holders: &Accumulator<Holders>,
        title: &str,
    ) -> Result<Shuffled> {
        let reducers = (input.tasks() as u32).min(MAX_REDUCERS_OF_KEPT_ROWS);
        self.shuffle(input, &[], Partitioning::Own(holders.id), reducers, title).await
    }

    async fn run_map_stage(
        &self,
        input: &Fragment,
        keys: &[KeyExpr],
        output: MapOutput,
        title: &str,
    ) -> Result<Shuffled> {
        let MapOutput { partitioning, reducers, max_copied_bytes } = output;
        let stats = Accumulator::new(&self.context().driver);
        let copies = (max_copied_bytes > 0).then(|| Accumulator::<Copies>::new(&self.context().driver));
        let copied = copies.as_ref().map(|copies| (copies.id, max_copied_bytes as usize / input.tasks()));
        let sink = |shuffle| Sink::Shuffle { shuffle, reducers, partitioning, stats: stats.id, copies: copied };
        let exchange = self.runner.prepare_exchange(title, &input.with_keys(keys)?, reducers, sink)?;
        let schema = input.schema();
        let sizes = if self.is_dry {
            let bytes = input.bytes.min(MAX_GUESSED_BYTES);
            let guess = ShuffleStats { rows: bytes / row_bytes(&schema), bytes };
            ShuffleSizes::new(guess, exchange.maps(), &vec![1; reducers as usize])
        } else {
            let stored = self.runner.fill(&exchange).await?;
            ShuffleSizes::new(stats.total()?, exchange.maps(), &stored)
        };
        let on_driver = match copies {
            // After a loss, the copies of an indeterminate stage could be from different runs of it.
            Some(_) if exchange.stage.is_indeterminate => None,
            Some(_) if self.is_dry => (sizes.total.bytes <= max_copied_bytes).then(Vec::new),
            Some(copies) => {
                Some(copies.total()?.0.into_values().collect::<Vec<_>>()).filter(|all| all.len() == input.tasks())
            }
            None => None,
        };
        Ok(Shuffled { exchange, schema, sizes, on_driver })
    }

    /// Shuffles by the hash of some keys.
    pub(super) async fn shuffle_by(
        &self,
        input: &Fragment,
        keys: &[KeyExpr],
        reducers: u32,
        purpose: &str,
    ) -> Result<Shuffled> {
        self.shuffle(input, keys, Partitioning::Hash { keys: keys.len() }, reducers, &title_for(keys, purpose)).await
    }

    /// Shuffles a join's side by its keys. If it has at most `max_copied_bytes`, the driver gets its rows as well.
    pub(super) async fn shuffle_and_copy(
        &self,
        input: &Fragment,
        keys: &[KeyExpr],
        reducers: u32,
        max_copied_bytes: u64,
    ) -> Result<Shuffled> {
        let output = MapOutput { partitioning: Partitioning::Hash { keys: keys.len() }, reducers, max_copied_bytes };
        self.run_map_stage(input, keys, output, &title_for(keys, "a join")).await
    }

    /// The start of a stage that reads all of a shuffle, with a task for each run of small partitions.
    pub(super) fn read_coalesced(&self, shuffled: &Shuffled) -> Fragment {
        shuffled.read(self.tuning.coalesce(&[&shuffled.sizes]).into_iter().map(ShuffleSlice::whole).collect())
    }

    /// Whether rows that agree on these keys are in one task already, and are not too much for it.
    pub(super) fn is_together(&self, input: &Fragment, keys: &[KeyExpr]) -> bool {
        input.is_clustered_by(keys) || input.tasks() == 1 && (keys.is_empty() || self.tuning.fits_one_task(input.bytes))
    }

    /// Brings the rows that agree on these keys into one task, in their order if they have one.
    pub(super) async fn cluster(&self, input: Fragment, keys: &[KeyExpr], purpose: &str) -> Result<Fragment> {
        if keys.is_empty() {
            return self.gather(input, purpose).await;
        }
        let shuffled = self.shuffle_by(&input, keys, self.tuning.reducers(&[input.estimate()]), purpose).await?;
        let slice = |reducers| ShuffleSlice { is_ordered: input.is_ordered, ..ShuffleSlice::whole(reducers) };
        Ok(shuffled.read(self.tuning.coalesce(&[&shuffled.sizes]).into_iter().map(slice).collect()).clustered_by(keys))
    }

    /// Brings all rows into one task, in their order if they have one.
    pub(super) async fn gather(&self, input: Fragment, purpose: &str) -> Result<Fragment> {
        if input.tasks() == 1 {
            return Ok(input);
        }
        let shuffled = self.shuffle(&input, &[], Partitioning::RoundRobin, 1, &format!("gather for {purpose}")).await?;
        let gathered = shuffled.read(vec![ShuffleSlice { is_ordered: input.is_ordered, ..ShuffleSlice::whole(0..1) }]);
        Ok(Fragment { is_ordered: input.is_ordered, ..gathered })
    }

    /// A leaf that gives every task all of a shuffle's rows. They pass through the driver, and each executor keeps them.
    pub(super) async fn broadcast(&self, shuffled: &mut Shuffled) -> Result<Fragment> {
        let rows = self.read_coalesced(shuffled);
        let mut number = shuffled.exchange.stage.number();
        if shuffled.on_driver.is_none() {
            let stage = self.runner.prepare("broadcast", &rows.branches, Sink::Collect)?;
            shuffled.on_driver = Some(self.results(&stage).await?);
            number = stage.number();
        }
        let blocks = shuffled.on_driver.as_deref().unwrap_or_default();
        let (blob, lease) = self.context().driver.new_broadcast(codec::encode(&blocks.to_vec())?);
        let origin = Origin {
            label: format!("Broadcast of stage {number} ({})", format_bytes(rows.bytes)),
            stage_number: Some(number),
            _lease: Some(Arc::new(lease)),
            ..Origin::default()
        };
        let leaf = SourceExec::new(Arc::clone(&shuffled.schema), Source::Broadcast(blob), origin);
        Ok(Fragment::new(Arc::new(leaf), 1, rows.bytes))
    }
}
