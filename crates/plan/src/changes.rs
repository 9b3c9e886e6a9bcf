//! The commands that change some of a table's rows, and those that look after a table with a history.

use std::sync::Arc;

use crate::{Expr, Mark, Relation, TableName};

/// `MERGE`. `UPDATE` and `DELETE` are merges with no source, whose one clause is for the rows that match.
#[derive(Clone, Debug)]
pub struct Merge {
    /// The table that is changed.
    pub target: TableName,
    /// The name by which expressions know it, if that is not its own.
    pub alias: Option<String>,
    /// A DataFrame of the table, whose columns stand for the target's.
    pub target_frame: Option<Mark>,
    /// The rows that say what to change.
    pub source: Option<Arc<Relation>>,
    /// Which rows match: `ON` or `WHERE`.
    pub condition: Expr,
    /// Each row gets the first of these that holds for it.
    pub clauses: Vec<MergeClause>,
    /// Whether the table gains the source's other columns.
    pub evolves_schema: bool,
}

/// `WHEN ... THEN ...`.
#[derive(Clone, Debug)]
pub struct MergeClause {
    /// The rows that it is for.
    pub when: When,
    /// What follows `AND`.
    pub condition: Option<Expr>,
    /// What is done with them.
    pub action: MergeAction,
}

/// A kind of row in a merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// A row of the target, with a row of the source.
    Matched,
    /// A row of the source alone. Setting its columns inserts it.
    NotMatched,
    /// A row of the target alone.
    NotMatchedBySource,
}

/// What becomes of a row.
#[derive(Clone, Debug)]
pub enum MergeAction {
    /// `DELETE`.
    Delete,
    /// `UPDATE SET *` or `INSERT *`: each column gets the source's of its name.
    SetAll,
    /// Each of these columns, or fields of columns, gets a value.
    Set(Vec<(Vec<String>, Expr)>),
    /// `INSERT VALUES` with no list of columns.
    SetInOrder(Vec<Expr>),
}

impl Merge {
    /// `UPDATE` or `DELETE`.
    pub fn without_source(target: TableName, alias: Option<String>, condition: Expr, action: MergeAction) -> Self {
        let clauses = vec![MergeClause { when: When::Matched, condition: None, action }];
        Self { target, alias, target_frame: None, source: None, condition, clauses, evolves_schema: false }
    }

    /// The clauses for one kind of row.
    pub fn clauses_for(&self, when: When) -> impl Iterator<Item = &MergeClause> {
        self.clauses.iter().filter(move |clause| clause.when == when)
    }

    /// Whether several rows of the source may match one of the target, since all of them would do the same.
    pub fn allows_several_matches(&self) -> bool {
        self.clauses_for(When::Matched)
            .all(|clause| clause.condition.is_none() && matches!(clause.action, MergeAction::Delete))
    }

    /// All the expressions.
    pub fn exprs(&self) -> Vec<&Expr> {
        let mut exprs = vec![&self.condition];
        for clause in &self.clauses {
            exprs.extend(&clause.condition);
            match &clause.action {
                MergeAction::Delete | MergeAction::SetAll => {}
                MergeAction::Set(assignments) => exprs.extend(assignments.iter().map(|(_, value)| value)),
                MergeAction::SetInOrder(values) => exprs.extend(values),
            }
        }
        exprs
    }
}

/// An earlier state of a table.
#[derive(Clone, Debug, PartialEq)]
pub enum AsOf {
    /// `VERSION AS OF`.
    Version(u64),
    /// `TIMESTAMP AS OF`.
    Timestamp(Box<Expr>),
}

/// A command on a Delta table as a whole.
#[derive(Clone, Debug)]
pub enum Maintenance {
    /// `DESCRIBE HISTORY`, with its `LIMIT`.
    History(Option<usize>),
    /// `DESCRIBE DETAIL`.
    Detail,
    /// `OPTIMIZE`.
    Optimize {
        /// Which partitions.
        filter: Option<Expr>,
        /// The columns in `ZORDER BY`.
        order_by: Vec<Expr>,
    },
    /// `RESTORE`.
    Restore(AsOf),
    /// `VACUUM`.
    Vacuum {
        /// `RETAIN ... HOURS`.
        hours: Option<f64>,
        /// `DRY RUN`.
        is_dry: bool,
    },
}
