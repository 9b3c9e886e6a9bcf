//! Hive's `FROM t INSERT ... INSERT ...`. Its inserts run one after the other, so all are looked at before the first.

use std::sync::Arc;

use firesteel_plan::{Command, Insert, InsertTarget};
use firesteel_storage::files::canonical;
use firesteel_tables::delta::DeltaTable;
use firesteel_tables::{Table, TableDefinition};
use firesteel_types::refuse;

use crate::Session;
use crate::catalog::EntryId;
use crate::exec_error::Result;
use crate::pins::Reads;
use crate::resolver::Resolver;
use crate::stage::QueryContext;

/// What an insert changes.
struct Target {
    label: String,
    /// `None` for a path.
    entry: Option<EntryId>,
    /// Canonical. `None` for a table in a database.
    folder: Option<String>,
}

impl Target {
    fn is_in(&self, reads: &Reads) -> Result<bool> {
        if self.entry.as_ref().is_some_and(|entry| reads.entries.contains(entry)) {
            return Ok(true);
        }
        let Some(folder) = &self.folder else { return Ok(false) };
        for table in &reads.logged_tables {
            if canonical(&table.definition().path)? == *folder {
                return Ok(true);
            }
        }
        Ok(reads.listings.iter().any(|listing| listing.overlaps(folder)))
    }
}

impl Session {
    /// Fails if an insert cannot be analysed, or would read what an earlier one writes. Hive reads before any write.
    pub(crate) fn check_inserts(&self, steps: &[Command], context: &Arc<QueryContext>) -> Result<()> {
        let mut written: Vec<Target> = Vec::new();
        for step in steps {
            let Command::Insert(insert) = step else { continue };
            let (target, reads) = self.look_at(insert, context)?;
            for earlier in &written {
                if earlier.is_in(&reads)? {
                    let name = &earlier.label;
                    refuse!(Unsupported, "a later INSERT would read {name} after it has been written; write it last");
                }
            }
            written.push(target);
        }
        Ok(())
    }

    fn look_at(&self, insert: &Insert, context: &Arc<QueryContext>) -> Result<(Target, Reads)> {
        let resolver = Resolver::without_caches(&self.catalog, context);
        let name = match &insert.target {
            InsertTarget::Table { name, .. } => name,
            InsertTarget::Directory(path, _) => {
                let (_, reads) = resolver.analyze(|analyzer| analyzer.analyze(&insert.query))?;
                return Ok((Target { label: path.clone(), entry: None, folder: Some(canonical(path)?) }, reads));
            }
        };
        let target = |entry, table: &TableDefinition| -> Result<Target> {
            let folder = table.format.database().is_none().then(|| canonical(&table.path)).transpose()?;
            Ok(Target { label: name.to_string(), entry, folder })
        };
        if let Some(stored) = self.delta_definition(name)? {
            // A table that takes new columns has them decided in its transaction.
            let reads = if context.settings.delta.merges_schemas {
                resolver.analyze(|analyzer| analyzer.analyze(&insert.query))?.1
            } else {
                self.rows_to_insert(insert, DeltaTable::open(&stored, &**context)?.definition(), resolver, context)?.1
            };
            return Ok((target(None, &stored)?, reads));
        }
        let (id, table) = self.table_to_write(name)?;
        let (_, reads, _) = self.rows_to_insert(insert, &table, resolver, context)?;
        Ok((target(Some(id), &table)?, reads))
    }
}
