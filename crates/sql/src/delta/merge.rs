//! `MERGE`, `UPDATE` and `DELETE`.
//!
//! ```text
//! job 1   the query of the changes  ─►  files of new rows, and the ids of the rows that go
//! job 2   the files that have those rows, without them  ─►  files of the rows that stay
//! ```
//!
//! The second job reads only files that never change, so it does not matter how often the first one's tasks have run.

use std::sync::Arc;

use firesteel_plan::{Merge, MergeAction, TableName, When};
use firesteel_tables::Table;
use firesteel_tables::delta::schema::{Casting, merged};
use firesteel_tables::delta::{DeltaTable, Operation, Transaction, WriterInput};
use firesteel_types::{Field, SparkType, Value, position, same_name};

use super::{partition_names, rules, run};
use crate::exec_error::Result;
use crate::resolver::Resolver;
use crate::stage::QueryContext;
use crate::{Rows, Session};

/// How many rows a merge has touched.
pub(super) struct Counts {
    updated: u64,
    pub deleted: u64,
    inserted: u64,
    /// Those that were only written again.
    pub copied: u64,
}

fn statement_name(merge: &Merge) -> &'static str {
    match merge.clauses.first().map(|clause| &clause.action) {
        _ if merge.source.is_some() => "MERGE",
        Some(MergeAction::Delete) => "DELETE",
        _ => "UPDATE",
    }
}

impl Session {
    pub(crate) fn merge(&self, merge: &Merge, context: &Arc<QueryContext>) -> Result<Rows> {
        let statement = statement_name(merge);
        let table = self.delta_table(&merge.target, statement, context)?;
        let names = match statement {
            "MERGE" => ["numTargetRowsUpdated", "numTargetRowsDeleted", "numTargetRowsInserted", "numTargetRowsCopied"],
            _ => ["numUpdatedRows", "numDeletedRows", "numInsertedRows", "numCopiedRows"],
        };
        let metrics = self.transact(&table.definition().path, &table.options(), context, |transaction| {
            let evolves_schema =
                merge.source.is_some() && (merge.evolves_schema || context.settings.delta.merges_schemas);
            let merge = Merge { evolves_schema, ..merge.clone() };
            if evolves_schema {
                self.add_source_columns(transaction, &table, &merge, context)?;
            }
            let Counts { updated, deleted, inserted, copied } =
                self.change_rows(transaction, &table, &merge, context)?;
            let counted = names.into_iter().zip([updated, deleted, inserted, copied]);
            Ok(counted.fold(Operation::optional(statement), |operation, (name, count)| operation.counting(name, count)))
        })?;

        let counts = names.map(|name| metrics.get(name).copied().unwrap_or(0) as i64);
        let row = [counts[..3].iter().sum(), counts[0], counts[1], counts[2]];
        let titles = ["num_affected_rows", "num_updated_rows", "num_deleted_rows", "num_inserted_rows"];
        let shown = if merge.source.is_some() { titles.len() } else { 1 };
        let columns = titles[..shown].iter().map(|title| Field::new(*title, SparkType::BigInt, true)).collect();
        Rows::of(columns, vec![row[..shown].iter().map(|&count| Value::Int(count)).collect()])
    }

    /// Gives the table the columns and the fields of the source that the clauses set.
    fn add_source_columns(
        &self,
        transaction: &mut Transaction<'_>,
        table: &DeltaTable,
        merge: &Merge,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let Some(source) = &merge.source else { return Ok(()) };
        let own = table.definition();
        let is_set = |column: &Field| {
            merge.clauses.iter().any(|clause| match &clause.action {
                MergeAction::SetAll => true,
                MergeAction::Set(assignments) => assignments.iter().any(|(parts, _)| {
                    let names_it = parts.last().is_some_and(|last| same_name(last, &column.name));
                    names_it && (parts.len() == 1 || position(&own.columns, &parts[0]).is_none())
                }),
                MergeAction::Delete | MergeAction::SetInOrder(_) => false,
            })
        };
        let mut given = self.columns(context, |analyzer| analyzer.analyze(source))?;
        given.retain(is_set);
        self.define(
            transaction,
            &merged(&own.columns, &given, Casting::Allowed)?,
            &partition_names(own),
            &own.properties,
            context,
        )
    }

    pub(super) fn change_rows(
        &self,
        transaction: &mut Transaction<'_>,
        table: &DeltaTable,
        merge: &Merge,
        context: &Arc<QueryContext>,
    ) -> Result<Counts> {
        if merge.clauses.iter().any(|clause| clause.when != When::NotMatched) {
            transaction.check_rows_may_change()?;
        }
        let (mut rules, input) = rules(transaction, None, context)?;
        // After a join, each task has rows of every partition.
        let partitioned_by = transaction.partitioned_by()?;
        rules.rebalance_by = (merge.source.is_some() && !partitioned_by.is_empty()).then(|| partitioned_by.to_vec());
        let TableName { database, table: name, .. } = merge.target.clone();
        let qualifier =
            [TableName::SESSION_CATALOG.to_owned(), database.unwrap_or_else(|| self.catalog.current()), name];
        let resolver = Resolver::new(&self.catalog, context);
        let target = resolver.source_of(Arc::new(table.with_row_ids()))?;
        let (rows, _) = resolver.analyze(|analyzer| analyzer.analyze_merge(merge, target, &qualifier, &rules))?;

        let allows_repeats = merge.allows_several_matches();
        let writer = transaction.writer(WriterInput {
            has_actions: true,
            allows_repeats,
            is_grouped: statement_name(merge) == "DELETE",
            ..input
        })?;
        let results = run(rows, writer, &table.definition().path, context)?;
        let changed = transaction.change_rows(table, &results, allows_repeats)?;
        let copied =
            changed.survivors.map(|rows| self.copy_rows(transaction, rows, |rows| rows, context)).transpose()?;
        Ok(Counts {
            updated: changed.updated,
            deleted: changed.deleted,
            inserted: changed.inserted,
            copied: copied.unwrap_or(0),
        })
    }
}
