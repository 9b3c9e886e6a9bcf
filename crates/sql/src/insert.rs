//! `INSERT`, and the write that it shares with `CREATE TABLE ... AS`.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlanProperties;
use firesteel_dialect::syntax::{Insert, Target};
use firesteel_dialect::types::same_name;
use firesteel_dialect::{Analyzed, Fill, Problem, Value, refuse};
use firesteel_runtime::codec;
use firesteel_storage::files::canonical;
use firesteel_storage::output::{SaveMode, Staged, StagedFile};

use crate::Session;
use crate::catalog::Entry;
use crate::fault::Result;
use crate::plan::{Plan, Planner, sorted_by};
use crate::stage::{Jobs, Sink};
use crate::table::writer::Writer;
use crate::table::{self, Kind, Table, partitions};

/// A partition's folder inside the table's, and the name that we would give it. `month=09` is month 9.
type Partition = (String, String);

pub struct Write<'a> {
    table: &'a Table,
    mode: SaveMode,
    /// The partitions to replace.
    replaced: Vec<Partition>,
    /// Whether one of them is spared unless it gets rows.
    spares_unwritten: bool,
}

impl<'a> Write<'a> {
    pub fn new(table: &'a Table, mode: SaveMode) -> Self {
        Self { table, mode, replaced: Vec::new(), spares_unwritten: false }
    }

    /// `rows` has the table's columns.
    pub fn run(self, rows: Analyzed, jobs: &Arc<Jobs>) -> Result<()> {
        check_writable(self.table)?;
        let mut fault = None;
        let saved = jobs.driver.save(&jobs.identity, &self.table.path, self.mode, |staging| {
            let files = self.stage(rows, staging, jobs).inspect_err(|cause| fault = Some(cause.clone()))?;
            let written: BTreeSet<_> = files.iter().map(|file| &file.folder).collect();
            let replaced = self.replaced.iter().filter(|(_, name)| !self.spares_unwritten || written.contains(name));
            Ok(Staged { replaced: replaced.map(|(folder, _)| folder.clone()).collect(), files })
        });
        saved.map_err(|error| {
            fault.unwrap_or_else(|| {
                Problem::new(error.to_string().trim_start_matches(&format!("{}: ", jobs.identity))).into()
            })
        })
    }

    fn stage(&self, rows: Analyzed, staging: String, jobs: &Arc<Jobs>) -> Result<Vec<StagedFile>> {
        let Table { format, columns, partitioned_by, .. } = self.table.clone();
        let fragment = Planner { jobs, hinted: &rows.broadcast, is_dry: false }.prepare(rows.plan)?;
        let schema = fragment.schema();
        let keys = || {
            partitioned_by
                .iter()
                .map(|&at| (Arc::new(Column::new(schema.field(at).name(), at)) as _, SortOptions::default()))
        };
        // The sort is not stable, so an order that the query asked for becomes a part of it.
        let asked = |plan: &Plan| {
            plan.output_ordering()
                .into_iter()
                .flatten()
                .map(|key| (Arc::clone(&key.expr), key.options))
                .collect::<Vec<_>>()
        };
        let by_folder = |plan: Plan| sorted_by(Arc::clone(&plan), keys().chain(asked(&plan)));
        let fragment = if partitioned_by.is_empty() { fragment } else { fragment.map(by_folder)? };
        let mut writer = Writer {
            staging,
            format,
            zone: jobs.zone,
            names: columns.iter().map(|column| column.name().clone()).collect(),
            partitioned_by,
        };
        if writer.format.kind == Kind::Parquet {
            writer.format.compression.get_or_insert_with(|| jobs.settings.parquet_codec.clone());
        }
        let stage = jobs.plan_stage(
            &format!("write to {}", self.table.path),
            &fragment.branches,
            Sink::Files(Box::new(writer)),
        )?;
        let files = jobs
            .run(&stage)?
            .iter()
            .map(|result| codec::decode::<Vec<StagedFile>>(result))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(files.concat())
    }
}

fn check_writable(table: &Table) -> Result<()> {
    if let Some(encoding) = &table.format.encoding {
        refuse!("writing in the encoding {encoding} is not supported");
    }
    if table.path.contains(['*', '?', '{']) || table.format.base_path.is_some() {
        refuse!("{} is not one whole folder, so it cannot be written to", table.path);
    }
    Ok(())
}

impl Session {
    pub(crate) fn insert(&self, insert: &Insert, jobs: &Arc<Jobs>) -> Result<()> {
        let (name, partition, listed, by_name) = match &insert.target {
            Target::Table { name, partition, columns, by_name } => (name, partition, columns, *by_name),
            Target::Directory(path, options) => {
                let rows = self.analyze(jobs, |analyzer| analyzer.analyze(&insert.query))?;
                let table =
                    Table::declared(path.clone(), crate::definitions::format(options)?, rows.fields.clone(), &[])?;
                return Write::new(&table, SaveMode::Overwrite).run(rows, jobs);
            }
        };
        let (Entry::Table(table), _) = self.catalog.find(name, &self.catalog.current)? else {
            refuse!("{name} is a view, so it cannot be written to")
        };
        let mut fixed = vec![None; table.columns.len()];
        for (column, written) in partition {
            let Some(&at) = table.partitioned_by.iter().find(|&&at| same_name(table.columns[at].name(), column)) else {
                refuse!("{name} is not partitioned by {column}");
            };
            let value = |written| {
                self.analyze(jobs, |mut analyzer| analyzer.partition_value(written, table.columns[at].data_type()))
            };
            fixed[at] = written.as_ref().map(value).transpose()?;
        }
        let rows = self.analyze(jobs, |analyzer| {
            analyzer.analyze_insert(&insert.query, &table.columns, |given| {
                let names = if by_name { given.to_vec() } else { listed.iter().map(String::as_str).collect() };
                let fills = fills(table, &fixed, &names, given.len())?.into_iter();
                Ok(fills
                    .map(|fill| if let (Fill::Column(at), true) = (&fill, by_name) { Fill::Named(*at) } else { fill })
                    .collect())
            })
        })?;

        let is_dynamic = table.format.overwrites_dynamically.unwrap_or(jobs.settings.overwrites_dynamically);
        let given = table.partitioned_by.iter().filter(|&&at| fixed[at].is_some()).count();
        let spares_unwritten = is_dynamic && given < table.partitioned_by.len();
        let write = if insert.overwrites && given == 0 && !spares_unwritten {
            Write::new(table, SaveMode::Overwrite)
        } else {
            // This also refuses a folder whose layout is not the table's.
            let replaced = existing(table, &fixed, jobs)?.into_iter().filter(|_| insert.overwrites).collect();
            Write { table, mode: SaveMode::Append, replaced, spares_unwritten }
        };
        write.run(rows, jobs)
    }
}

/// How each of a table's columns is filled by a query of `width` columns, which go to `names` if there are any.
fn fills(table: &Table, fixed: &[Option<Value<'static>>], names: &[&str], width: usize) -> Result<Vec<Fill>, Problem> {
    let open: Vec<_> = table
        .columns
        .iter()
        .zip(fixed)
        .filter(|(_, value)| value.is_none())
        .map(|(column, _)| column.name().as_str())
        .collect();
    let names = if names.is_empty() { &open } else { names };
    for (at, name) in names.iter().enumerate() {
        if !open.iter().any(|column| same_name(column, name))
            || names[..at].iter().any(|earlier| same_name(earlier, name))
        {
            refuse!("{name} is not one of the columns that are left to fill");
        }
    }
    if names.len() != width {
        refuse!("the query has {width} columns, but there are {} to fill: {}", names.len(), names.join(", "));
    }
    let fill = |(column, value): (&datafusion::arrow::datatypes::Field, &Option<Value<'static>>)| {
        names
            .iter()
            .position(|name| same_name(name, column.name()))
            .map_or_else(|| Fill::Fixed(value.clone().unwrap_or_default()), Fill::Column)
    };
    Ok(table.columns.iter().zip(fixed).map(fill).collect())
}

/// The partitions that have these values.
fn existing(table: &Table, fixed: &[Option<Value<'static>>], jobs: &Jobs) -> Result<BTreeSet<Partition>> {
    let (root, mut found) = (canonical(&table.path)?, BTreeSet::new());
    for (file, values) in if table::exists(&root)? { table.files()? } else { Vec::new() } {
        let (mut name, mut is_match) = (String::new(), true);
        for (&at, written) in table.partitioned_by.iter().zip(&values) {
            let (column, ty) = (table.columns[at].name(), table.columns[at].data_type());
            let level = partitions::folder(
                column,
                &partitions::value(column, written.as_deref(), ty, jobs.zone)?,
                ty,
                jobs.zone,
            )?;
            let wanted =
                fixed[at].as_ref().map(|wanted| partitions::folder(column, wanted, ty, jobs.zone)).transpose()?;
            is_match &= wanted.is_none_or(|wanted| wanted == level);
            name += &level;
        }
        let folder = file.path[root.len()..].trim_start_matches('/').rsplit_once('/').filter(|_| is_match);
        found.extend(folder.map(|(folder, _)| (folder.to_owned(), name)));
    }
    Ok(found)
}
