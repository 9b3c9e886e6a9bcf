//! `INSERT`, and the write that it shares with `CREATE TABLE ... AS`.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::physical_expr::expressions::Column;
use firesteel_dialect::syntax::{Insert, Target};
use firesteel_dialect::types::same_name;
use firesteel_dialect::{Analyzed, Fill, Problem, Value, refuse};
use firesteel_runtime::codec;
use firesteel_storage::files::canonical;
use firesteel_storage::output::{SaveMode, Staged, StagedFile};

use crate::Session;
use crate::catalog::Entry;
use crate::fault::Result;
use crate::plan::{Planner, sorted_by};
use crate::stage::{Jobs, Sink};
use crate::table::writer::Writer;
use crate::table::{self, Kind, Table, partitions};

pub struct Write<'a> {
    table: &'a Table,
    mode: SaveMode,
    /// Partitions to replace, as folders inside the table's.
    replaced: BTreeSet<String>,
    /// Whether to replace each partition that gets rows.
    replaces_written: bool,
}

impl<'a> Write<'a> {
    pub fn new(table: &'a Table, mode: SaveMode) -> Self {
        Self { table, mode, replaced: BTreeSet::new(), replaces_written: false }
    }

    /// `rows` has the table's columns.
    pub fn run(mut self, rows: Analyzed, jobs: &Arc<Jobs>) -> Result<()> {
        check_writable(self.table)?;
        let mut fault = None;
        let saved = jobs.driver.save(&jobs.name, &self.table.path, self.mode, |staging| {
            let files = self.stage(rows, staging, jobs).inspect_err(|cause| fault = Some(cause.clone()))?;
            self.replaced.extend(
                files.iter().filter(|_| self.replaces_written).map(|file| file.folder.trim_end_matches('/').to_owned()),
            );
            Ok(Staged { files, replaced: self.replaced.iter().cloned().collect() })
        });
        saved.map_err(|error| {
            fault.unwrap_or_else(|| {
                Problem::new(error.to_string().trim_start_matches(&format!("{}: ", jobs.name))).into()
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
        let fragment = fragment.map(|plan| sorted_by(plan, keys()))?;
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
                fills(table, &fixed, &names, given.len())
            })
        })?;

        let is_dynamic = table.format.overwrites_dynamically.unwrap_or(jobs.settings.overwrites_dynamically);
        let mut write = Write::new(table, SaveMode::Append);
        match table.partitioned_by.iter().filter(|&&at| fixed[at].is_some()).count() {
            _ if !insert.overwrites => {}
            given if is_dynamic && given < table.partitioned_by.len() => write.replaces_written = true,
            0 => write.mode = SaveMode::Overwrite,
            _ => write.replaced = existing(table, &fixed, jobs)?,
        }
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

/// The folders of the partitions that have these values. They are compared as values, since `month=09` is month 9.
fn existing(table: &Table, fixed: &[Option<Value<'static>>], jobs: &Jobs) -> Result<BTreeSet<String>> {
    let (root, mut folders) = (canonical(&table.path)?, BTreeSet::new());
    for (file, values) in if table::exists(&root)? { table.files()? } else { Vec::new() } {
        let mut is_match = true;
        for (&at, written) in table.partitioned_by.iter().zip(&values) {
            let value = partitions::value(
                table.columns[at].name(),
                written.as_deref(),
                table.columns[at].data_type(),
                jobs.zone,
            )?;
            is_match &=
                fixed[at].as_ref().is_none_or(|wanted| *wanted == value || value.is_null() && *wanted == "".into());
        }
        let folder = file.path[root.len()..].trim_start_matches('/').rsplit_once('/').filter(|_| is_match);
        folders.extend(folder.map(|(folder, _)| folder.to_owned()));
    }
    Ok(folders)
}
