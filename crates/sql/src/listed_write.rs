//! A write to a table whose catalog lists partitions.
//!
//! A partition outside the table's folder gets a write of its own, from a cache of the rows. Each of those is published
//! by itself, after the write to the table's folder.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use firesteel_plan::{
    BinaryOperator, Expr, ExprKind, Named, Naming, Relation, RelationKind, Select, SelectItem, UnaryOperator,
};
use firesteel_storage::files::{canonical, relative};
use firesteel_storage::output::WriteTurn;
use firesteel_tables::{ListedPartition, MetastoreTable, Registry, TableDefinition, TableType, WriteMode};
use firesteel_types::column::Reader;
use firesteel_types::{Value, refuse};
use parking_lot::Mutex;

use crate::Session;
use crate::catalog::EntryId;
use crate::exec_error::Result;
use crate::held::{Checkpoint, Held};
use crate::plan::CachedRows;
use crate::stage::QueryContext;
use crate::write::NewRows;

fn project(input: Relation, positions: impl Iterator<Item = usize>, is_distinct: bool) -> Relation {
    let item = |at| SelectItem::One(Named { expr: ExprKind::Position(at).into(), naming: Naming::Derived });
    RelationKind::Select(Box::new(Select { is_distinct, ..Select::new(input, positions.map(item).collect()) })).into()
}

fn filter(input: &Relation, condition: Expr) -> Relation {
    RelationKind::Filter(Box::new(input.clone()), Box::new(condition)).into()
}

/// Whether a row has one of these lists of partition values.
fn is_in(table: &TableDefinition, partitions: &[Vec<Value<'static>>]) -> Expr {
    let binary = |left, operator, right| Expr::from(ExprKind::Binary(Box::new(left), operator, Box::new(right)));
    if let [values] = partitions {
        let equal = |(&at, value): (&usize, &Value<'static>)| {
            let literal = ExprKind::Literal(value.clone(), table.columns[at].ty.without_lengths());
            binary(ExprKind::Position(at).into(), BinaryOperator::NullSafeEqual, literal.into())
        };
        let tests = table.partitioned_by.iter().zip(values).map(equal);
        return tests.fold(Expr::boolean(true), |all, test| binary(all, BinaryOperator::And, test));
    }
    match partitions.split_at(partitions.len() / 2) {
        (_, []) => Expr::boolean(false),
        (some, others) => binary(is_in(table, some), BinaryOperator::Or, is_in(table, others)),
    }
}

fn rows_of(batch: &RecordBatch) -> Result<Vec<Vec<Value<'static>>>> {
    let readers = batch.columns().iter().map(|column| Reader::new(column)).collect::<Result<Vec<_>, _>>()?;
    Ok((0..batch.num_rows()).map(|row| readers.iter().map(|reader| reader.get(row).into_owned()).collect()).collect())
}

/// The rows of a write, by where they go.
struct SharedOut<'p> {
    in_table: Option<NewRows>,
    elsewhere: Vec<(&'p ListedPartition, NewRows)>,
}

impl Session {
    pub(crate) fn write_listed(
        &self,
        id: &EntryId,
        table: &TableDefinition,
        mode: WriteMode,
        rows: Option<NewRows>,
        check: &dyn Fn() -> Result<()>,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let metastore = table.registry.metastore.as_ref();
        if metastore.is_some_and(|metastore| metastore.is_bucketed) && rows.is_some() {
            refuse!(Unsupported, "writing to {} is not supported, because it is bucketed", id.name());
        }
        let listed = table.listed_partitions()?;
        let emptied = table.emptied_by(&mode, &**context)?;
        let is_emptied =
            |partition: &ListedPartition| emptied.iter().any(|picker| picker.picks(&partition.canonical_name));
        let SharedOut { in_table, elsewhere } = self.share_out(table, &listed, &mode, rows, context)?;
        let folder = canonical(&table.path)?;
        for (partition, _) in elsewhere.iter().filter(|_| !matches!(mode, WriteMode::Append)) {
            let others = listed.iter().filter(|other| other.name != partition.name).flat_map(|other| &other.location);
            let is_inside = |other: &&String| partition.location.iter().any(|own| relative(other, own).is_some());
            if let Some(other) = others.chain([&folder]).find(is_inside) {
                refuse!("the partition {} cannot be overwritten, because its folder holds {other} too", partition.name);
            }
        }
        let is_written_elsewhere =
            |partition: &ListedPartition| elsewhere.iter().any(|(written, _)| written.name == partition.name);
        let moved_out = listed.iter().filter(|it| it.is_elsewhere && is_emptied(it) && !is_written_elsewhere(it));
        let mut unlisted: Vec<_> = moved_out.map(|partition| partition.name.clone()).collect();

        // This stays `None` if a retry skips the write.
        let written = Arc::new(Mutex::new(None::<BTreeSet<String>>));
        let in_table = in_table.map(|rows| NewRows { partitions: Arc::clone(&written), ..rows });
        if let Some(metastore) = metastore {
            // A partition is registered before its rows appear, so that none are lost if the job is killed in between.
            let at_turn = |_: &WriteTurn| {
                check()?;
                let written = written.lock().clone().unwrap_or_default();
                let is_changed = |it: &&ListedPartition| {
                    written.contains(&it.canonical_name) || is_emptied(it) || is_written_elsewhere(it)
                };
                metastore.outdate_statistics(
                    &listed.iter().filter(is_changed).map(|it| it.name.clone()).collect::<Vec<_>>(),
                )?;
                let known: BTreeSet<_> = listed.iter().map(|partition| &partition.canonical_name).collect();
                let new = written.iter().filter(|name| table.registry.is_complete() && !known.contains(name));
                metastore.add(
                    &new.map(|name| Ok((name.clone(), table.partition_folder(name)?))).collect::<Result<Vec<_>>>()?,
                )
            };
            self.write(table, mode.clone(), in_table, Some(&at_turn), context)?;
            // As in Spark, a partition stays if it is named in full.
            if let (Some(written), WriteMode::Overwrite(values)) = (&*written.lock(), &mode)
                && values.iter().any(Option::is_none)
            {
                let left_empty = listed
                    .iter()
                    .filter(|it| !it.is_elsewhere && is_emptied(it) && !written.contains(&it.canonical_name));
                unlisted.extend(left_empty.map(|partition| partition.name.clone()));
            }
            metastore.remove(&unlisted)?;
            // Spark cannot read a table of text if a partition has no folder.
            let left_registered = listed.iter().filter(|it| is_emptied(it) && !unlisted.contains(&it.name));
            for folder in left_registered.filter_map(|partition| partition.location.as_ref()) {
                MetastoreTable::make_folder(folder)?;
            }
        } else {
            let decide = || {
                check()?;
                self.with_exceptions(id, |_, exceptions| {
                    let written = written.lock().clone().unwrap_or_default();
                    let is_back =
                        |name: &String| written.contains(name) || emptied.iter().any(|picker| picker.picks(name));
                    exceptions.retain(
                        |name, location| if location.is_some() { !unlisted.contains(name) } else { !is_back(name) },
                    );
                    Ok(())
                })
            };
            self.write_and_change(table, mode.clone(), in_table, &decide, context)?;
        }
        for (partition, rows) in elsewhere {
            let alone = TableDefinition {
                path: partition.location.clone().unwrap_or_default(),
                table_type: TableType::External,
                columns: rows.rows.fields.clone(),
                partitioned_by: Vec::new(),
                registry: Registry::default(),
                ..table.clone()
            };
            self.write(
                &alone,
                if matches!(mode, WriteMode::Append) { WriteMode::Append } else { WriteMode::Replace },
                Some(rows),
                None,
                context,
            )?;
        }
        self.catalog.pins.refresh(id)
    }

    fn share_out<'p>(
        &self,
        table: &TableDefinition,
        listed: &'p [ListedPartition],
        mode: &WriteMode,
        rows: Option<NewRows>,
        context: &Arc<QueryContext>,
    ) -> Result<SharedOut<'p>> {
        let picker = if let WriteMode::Overwrite(values) = mode {
            Some(table.picker(values, &context.semantics)?)
        } else {
            None
        };
        let may_get_rows = |it: &&ListedPartition| {
            it.is_elsewhere && picker.as_ref().is_none_or(|picker| picker.picks(&it.canonical_name))
        };
        let outside: Vec<_> = listed.iter().filter(may_get_rows).collect();
        let NewRows { rows, reads, .. } = match rows {
            Some(rows) if !outside.is_empty() => rows,
            in_table => return Ok(SharedOut { in_table, elsewhere: Vec::new() }),
        };
        let cached = Arc::new(CachedRows::fill(context, "the rows of a write", rows)?);
        let all = Held::Checkpoint(Mutex::new(Checkpoint::Done(cached))).into_relation(0, BTreeSet::new());
        let analyzed = |query: &Relation| self.analyze(context, |analyzer| analyzer.analyze(query));

        let mut groups = vec![Vec::new(); outside.len()];
        let mut found =
            self.query(analyzed(&project(all.clone(), table.partitioned_by.iter().copied(), true))?, context, false)?;
        for batch in found.batches() {
            for values in rows_of(&batch?)? {
                let name = table.partition_name(&values, &context.semantics)?;
                outside
                    .iter()
                    .position(|partition| partition.canonical_name == name)
                    .into_iter()
                    .for_each(|at| groups[at].push(values.clone()));
            }
        }
        let stays = ExprKind::Unary(UnaryOperator::Not, Box::new(is_in(table, &groups.concat())));
        let in_table = Some(NewRows::new(analyzed(&filter(&all, stays.into()))?, reads.clone()));
        let mut elsewhere = Vec::new();
        for (partition, values) in outside.into_iter().zip(groups).filter(|(_, values)| !values.is_empty()) {
            let stored = (0..table.columns.len()).filter(|at| !table.partitioned_by.contains(at));
            let rows = analyzed(&project(filter(&all, is_in(table, &values)), stored, false))?;
            elsewhere.push((partition, NewRows::new(rows, reads.clone())));
        }
        Ok(SharedOut { in_table, elsewhere })
    }
}
