//! Every join: a hash join, which with no keys is a nested-loop or a cross join. Inequalities in its condition
//! narrow the rows that are tried, as in a [range join](ranges).
//!
//! The plan's left input is the build side. If it fits in memory, the right input, the probe side, streams past it.
//! If not, the join [spills](spilling).

mod bounds;
mod probe;
mod ranges;
mod spilling;
mod table;

use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};

use self::bounds::Bound;
use super::expressions::{self, Expr};
use super::{OperatorContext, batches};
use crate::exec_error::Result;
use crate::plan::PhysicalPlan;
use crate::stage::Batches;

/// What the plan says of a join.
pub struct Join {
    node: PhysicalPlan,
    kind: JoinType,
    on: Vec<(Expr, Expr)>,
    nulls_match: bool,
    filter: Option<JoinFilter>,
    projection: Option<Vec<usize>>,
}

/// What the steps of a running join share.
struct Joining {
    build: Side,
    probe: Side,
    /// Whether the join gives a row for each pair that matches.
    gives_pairs: bool,
    nulls_match: bool,
    filter: Option<Condition>,
    /// Inequalities that follow from the filter.
    bounds: Vec<Bound>,
    output: Layout,
    context: Rc<OperatorContext>,
}

impl Joining {
    /// The most that a table's indexes take for each build row.
    fn index_bytes_per_row(&self) -> usize {
        table::INDEX_BYTES_PER_ROW + if self.bounds.is_empty() { 0 } else { ranges::RANGE_BYTES_PER_ROW }
    }

    /// Whether the join only asks which of a side's rows have a match, as a semi join does.
    fn wants_only_matches_of(&self, side: &Side) -> bool {
        !self.gives_pairs && side.alone != Alone::None
    }
}

struct Side {
    /// The input's columns, and then any keys that had to be computed.
    schema: SchemaRef,
    keys: Vec<usize>,
    alone: Alone,
}

/// Which of a side's rows the join gives by themselves, once all their matches are known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Alone {
    None,
    /// As in a semi join.
    Matched,
    /// As in an anti join, or with NULLs for the other side in an outer join.
    Unmatched,
    /// With a mark that says whether each has a match.
    All,
}

/// The columns of a batch that is made from both sides' rows.
struct Layout {
    schema: SchemaRef,
    columns: Vec<Source>,
}

#[derive(Clone, Copy)]
enum Source {
    Build(usize),
    Probe(usize),
    Mark,
}

/// What a pair of rows must meet besides having equal keys.
struct Condition {
    expr: Expr,
    input: Layout,
}

impl Join {
    pub fn of(node: &PhysicalPlan) -> Option<Self> {
        let cross = Self {
            node: Arc::clone(node),
            kind: JoinType::Inner,
            on: Vec::new(),
            nulls_match: false,
            filter: None,
            projection: None,
        };
        if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            Some(Self {
                kind: join.join_type,
                on: join.on.clone(),
                nulls_match: join.null_equality == NullEquality::NullEqualsNull,
                filter: join.filter.clone(),
                projection: join.projection.as_deref().map(<[_]>::to_vec),
                ..cross
            })
        } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
            Some(Self {
                kind: *join.join_type(),
                filter: join.filter().cloned(),
                projection: join.projection().as_deref().map(<[_]>::to_vec),
                ..cross
            })
        } else {
            node.is::<CrossJoinExec>().then_some(cross)
        }
    }

    pub fn run(self, build: Batches, probe: Batches, context: &Rc<OperatorContext>) -> Result<Batches> {
        let (build_keys, probe_keys): (Vec<_>, Vec<_>) = self.on.iter().cloned().unzip();
        let build = expressions::extend(build, &self.node.children()[0].schema(), &build_keys, context)?;
        let probe = expressions::extend(probe, &self.node.children()[1].schema(), &probe_keys, context)?;
        let (build_alone, probe_alone) = match self.kind {
            JoinType::Inner => (Alone::None, Alone::None),
            JoinType::Full => (Alone::Unmatched, Alone::Unmatched),
            JoinType::Left | JoinType::LeftAnti => (Alone::Unmatched, Alone::None),
            JoinType::Right | JoinType::RightAnti => (Alone::None, Alone::Unmatched),
            JoinType::LeftSemi => (Alone::Matched, Alone::None),
            JoinType::RightSemi => (Alone::None, Alone::Matched),
            JoinType::LeftMark => (Alone::All, Alone::None),
            JoinType::RightMark => (Alone::None, Alone::All),
        };
        let joining = Rc::new(Joining {
            build: Side { schema: build.schema, keys: build.columns, alone: build_alone },
            probe: Side { schema: probe.schema, keys: probe.columns, alone: probe_alone },
            gives_pairs: crate::plan::gives_both(self.kind),
            nulls_match: self.nulls_match,
            filter: self.filter.as_ref().map(Condition::of),
            bounds: self.filter.as_ref().map(bounds::of).unwrap_or_default(),
            output: self.output(),
            context: Rc::clone(context),
        });
        let joined = batches::lazily(move || spilling::join(&joining, build.rows, probe.rows, 0));
        Ok(batches::coalesce(joined, context.batch_bytes))
    }

    fn output(&self) -> Layout {
        let build = (0..self.node.children()[0].schema().fields().len()).map(Source::Build);
        let probe = (0..self.node.children()[1].schema().fields().len()).map(Source::Probe);
        let all: Vec<Source> = match self.kind {
            JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => build.chain(probe).collect(),
            JoinType::LeftSemi | JoinType::LeftAnti => build.collect(),
            JoinType::RightSemi | JoinType::RightAnti => probe.collect(),
            JoinType::LeftMark => build.chain([Source::Mark]).collect(),
            JoinType::RightMark => probe.chain([Source::Mark]).collect(),
        };
        let columns = match &self.projection {
            Some(kept) => kept.iter().map(|&at| all[at]).collect(),
            None => all,
        };
        Layout { schema: self.node.schema(), columns }
    }
}

impl Condition {
    fn of(filter: &JoinFilter) -> Self {
        let columns = filter.column_indices().iter().map(|column| match column.side {
            JoinSide::Left => Source::Build(column.index),
            JoinSide::Right => Source::Probe(column.index),
            JoinSide::None => Source::Mark,
        });
        let input = Layout { schema: Arc::clone(filter.schema()), columns: columns.collect() };
        Self { expr: Arc::clone(filter.expression()), input }
    }
}
