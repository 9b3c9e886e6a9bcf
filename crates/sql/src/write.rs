//! Makes a statement's changes last: to a table's rows, to the catalog, or to both at once.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::compute::SortOptions;
use datafusion::physical_expr::expressions::Column;
use firesteel_analyzer::Analyzed;
use firesteel_runtime::codec;
use firesteel_storage::files::{canonical, relative};
use firesteel_storage::output::{Protected, StagedFile, WriteTurn};
use firesteel_tables::{
    AtTurn, CatalogEntry, Change, FileWriter, QualifiedName, TableDefinition, TableType, Write, WriteMode,
};
use firesteel_types::refuse;
use parking_lot::Mutex;

use crate::Session;
use crate::catalog::EntryId;
use crate::exec_error::Result;
use crate::optimizer::Rules;
use crate::pins::Reads;
use crate::plan::{PhysicalPlan, Planner, sorted_by};
use crate::stage::{QueryContext, Sink};

/// Rows that have a table's columns, and what they come from.
pub struct NewRows {
    pub rows: Analyzed,
    pub reads: Reads,
    /// Gets the names of the partitions that the rows go to, once their job has ended.
    pub partitions: Arc<Mutex<Option<BTreeSet<String>>>>,
}

impl NewRows {
    pub fn new(rows: Analyzed, reads: Reads) -> Self {
        Self { rows, reads, partitions: Arc::default() }
    }
}

/// Reads the catalog, and says what a statement changes in it.
pub type Decide<'a> = &'a dyn Fn() -> Result<Vec<Change>>;

impl Session {
    /// With no rows, the table's folder is only made, or loses what `mode` says.
    pub(crate) fn write(
        &self,
        table: &TableDefinition,
        mode: WriteMode,
        rows: Option<NewRows>,
        at_turn: Option<AtTurn<'_>>,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let path = &table.path;
        if table.table_type == TableType::Managed && !matches!(mode, WriteMode::Append | WriteMode::Create) {
            self.check_holds_only_own_rows(path)?;
        }
        let mut write = Write { mode, job: None, inputs: Vec::new(), protected: self.protected(context)?, at_turn };
        if let Some(NewRows { rows, reads, partitions }) = rows {
            write.job = Some(Box::new(move |writer| {
                let files = write_files(path, rows, writer, context)?;
                *partitions.lock() =
                    Some(files.iter().map(|file| file.folder.trim_end_matches('/').to_owned()).collect());
                Ok(files)
            }));
            write.inputs = reads.listings;
        }
        table.write(write, &**context)?;
        self.refresh_folder(&canonical(path)?)
    }

    /// Changes the catalog.
    pub(crate) fn change(&self, context: &QueryContext, decide: Decide<'_>) -> Result<()> {
        self.forgetting(decide, |decide| Ok(self.catalog.catalog().commit(decide, context)?))
    }

    /// Writes to a table that has a name, if that still means the same table, and `check` passes, at the write's turn.
    pub(crate) fn write_to_table(
        &self,
        id: &EntryId,
        table: &TableDefinition,
        mode: WriteMode,
        rows: Option<NewRows>,
        check: &dyn Fn() -> Result<()>,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let check = || self.check_unchanged(id, table).and_then(|()| check());
        if table.registry.metastore.is_some() || !table.registry.exceptions.is_empty() {
            return self.write_listed(id, table, mode, rows, &check, context);
        }
        self.write(table, mode, rows, Some(&|_| Ok(check()?)), context)
    }

    /// Makes a write and a change to the catalog, both or neither.
    pub(crate) fn write_and_change(
        &self,
        table: &TableDefinition,
        mode: WriteMode,
        rows: Option<NewRows>,
        decide: Decide<'_>,
        context: &Arc<QueryContext>,
    ) -> Result<()> {
        let catalog = self.catalog.catalog();
        self.forgetting(decide, |decide| {
            let is_proposed = Cell::new(false);
            let propose = |turn: &WriteTurn| {
                is_proposed.set(true);
                catalog.propose(decide, turn, &**context)
            };
            self.write(table, mode, rows, Some(&propose), context)?;
            // A retry skips a write that has been made.
            Ok(if is_proposed.get() {
                catalog.confirm(decide, &**context)
            } else {
                catalog.commit(decide, &**context)
            }?)
        })
    }

    /// Lets go of what is pinned and cached for the entries that `apply` changes.
    fn forgetting(
        &self,
        decide: Decide<'_>,
        apply: impl FnOnce(firesteel_tables::Decide<'_>) -> Result<()>,
    ) -> Result<()> {
        let last = RefCell::new(Vec::new());
        apply(&|| Ok(decide().inspect(|changes| last.borrow_mut().clone_from(changes))?))?;
        for change in last.into_inner() {
            if let Change::Entry(name, _) = change {
                self.catalog.pins.forget(&EntryId::InCatalog(name))?;
            }
        }
        Ok(())
    }

    /// Fails if a table is no longer the one that a write was planned for.
    fn check_unchanged(&self, id: &EntryId, planned: &TableDefinition) -> Result<()> {
        let now = self.catalog.load(id)?;
        if !now.as_ref().and_then(CatalogEntry::table).is_some_and(|now| now.can_hold_files_of(planned)) {
            refuse!("nothing was written to {}: it has been dropped, renamed or replaced meanwhile", id.name());
        }
        Ok(())
    }

    /// The external tables at any depth in a canonical folder, each with its path from there.
    pub(crate) fn external_tables_within(&self, folder: &str) -> Result<Vec<(QualifiedName, String)>> {
        let tables = self.catalog.catalog().external_tables()?.into_iter();
        Ok(tables.filter_map(|(name, path)| Some((name, relative(&path, folder)?.to_owned()))).collect())
    }

    /// An external table of the same folder, or of one of its partitions, is only another name for the same rows.
    fn check_holds_only_own_rows(&self, folder: &str) -> Result<()> {
        let is_own = |inside: &str| inside.is_empty() || inside.split('/').all(|level| level.contains('='));
        match self.external_tables_within(folder)?.iter().find(|(_, inside)| !is_own(inside)) {
            Some((other, _)) => {
                refuse!("nothing was deleted from {folder}: it holds the files of the external table {other}")
            }
            None => Ok(()),
        }
    }

    /// The folders that hold many tables.
    pub(crate) fn protected(&self, context: &QueryContext) -> Result<Vec<Protected>> {
        let warehouse = self.warehouse(context).map(|folder| Protected::new(&folder, "the warehouse"));
        let databases = self.catalog.catalog().databases()?.into_iter().map(|database| {
            Protected::new(
                &self.database_folder(&database, context)?,
                &format!("the folder of the database {}", database.name),
            )
        });
        Ok(warehouse.into_iter().chain(databases).flatten().collect())
    }
}

fn write_files(path: &str, rows: Analyzed, writer: FileWriter, context: &Arc<QueryContext>) -> Result<Vec<StagedFile>> {
    let sort_keys = writer.partitioned_by.clone();
    let mut files = Vec::new();
    for result in run_job(path, rows, &sort_keys, Sink::Files(Box::new(writer)), context)? {
        files.extend(codec::decode::<Vec<StagedFile>>(&result)?);
    }
    Ok(files)
}

/// Runs a query whose last stage sorts its rows by the columns at some positions, and gives them to a writer.
pub fn run_job(
    path: &str,
    rows: Analyzed,
    sort_keys: &[usize],
    writer: Sink,
    context: &Arc<QueryContext>,
) -> Result<Vec<Bytes>> {
    let planner = Planner::new(context, &rows.broadcast);
    let mut fragment = planner.prepare(rows.plan, Rules::All)?;
    if !sort_keys.is_empty() {
        let schema = fragment.schema();
        let key = |&at: &usize| (Arc::new(Column::new(schema.field(at).name(), at)) as _, SortOptions::default());
        // The sort is stable, so it keeps any order that the query asked for.
        fragment = fragment.map(|plan: PhysicalPlan| sorted_by(plan, sort_keys.iter().map(key)))?;
    }
    context.wait(planner.run_into(&format!("write to {path}"), &fragment.branches, writer))
}
