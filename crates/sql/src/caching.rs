//! `CACHE`, `UNCACHE` and `REFRESH`.

use std::sync::Arc;

use firesteel_plan::{CacheCommand, Caching, Mark, RelationKind, TableName};
use firesteel_storage::files::canonical;
use firesteel_tables::CatalogEntry;

use crate::Session;
use crate::exec_error::Result;
use crate::resolver::Resolver;
use crate::stage::QueryContext;

/// The DataFrame that a view was made from, if it was. The two have one cache.
pub fn frame_of(entry: &CatalogEntry) -> Option<&Mark> {
    if let RelationKind::Marked(mark) = &entry.view()?.query.kind { Some(mark) } else { None }
}

impl Session {
    pub(crate) fn run_cache_command(&self, command: &CacheCommand, context: &Arc<QueryContext>) -> Result<()> {
        let pins = &self.catalog.pins;
        match command {
            CacheCommand::Cache(name, caching) => self.cache(name, *caching, context)?,
            CacheCommand::Uncache { name, if_exists } => {
                if let Some((id, entry)) = self.catalog.find_if(name, *if_exists)? {
                    pins.stop_caching(&id);
                    frame_of(&entry).inspect(|mark| pins.unpersist(mark));
                }
            }
            CacheCommand::Clear => pins.clear_caches(),
            CacheCommand::Refresh(name) => self.refresh(name, context)?,
            CacheCommand::RefreshPath(path) => self.refresh_folder(&canonical(path)?)?,
            CacheCommand::Analyze(name) => _ = self.catalog.find(name)?,
        }
        Ok(())
    }

    pub(crate) fn cache(&self, name: &TableName, caching: Caching, context: &Arc<QueryContext>) -> Result<()> {
        let pins = &self.catalog.pins;
        let (id, entry) = self.catalog.find(name)?;
        match frame_of(&entry) {
            Some(mark) => pins.persist(mark),
            None => pins.start_caching(&id),
        }
        if caching == Caching::Eager {
            self.analyze(context, |analyzer| analyzer.analyze_table(name)).inspect_err(|_| pins.stop_caching(&id))?;
        }
        Ok(())
    }

    /// A view of a query has what it reads refreshed too.
    pub(crate) fn refresh(&self, name: &TableName, context: &Arc<QueryContext>) -> Result<()> {
        let pins = &self.catalog.pins;
        if let Some(path) = crate::delta::path_in(name) {
            return self.refresh_folder(&canonical(path)?);
        }
        let (id, entry) = self.catalog.find(name)?;
        if matches!(entry, CatalogEntry::View(_)) {
            let (_, reads) =
                Resolver::without_caches(&self.catalog, context).analyze(|analyzer| analyzer.analyze_table(name))?;
            reads.entries.iter().try_for_each(|read| pins.refresh(read))?;
            for snapshot in &reads.snapshots {
                pins.refresh_folder(&canonical(&snapshot.table().definition().path)?)?;
                snapshot.refresh()?;
            }
        }
        pins.refresh(&id)?;
        self.pin_views();
        Ok(())
    }

    pub(crate) fn refresh_folder(&self, folder: &str) -> Result<()> {
        self.catalog.pins.refresh_folder(folder)?;
        self.pin_views();
        Ok(())
    }

    /// As in Spark, a view's files are listed as soon as it is refreshed, and a table's when it is next read.
    fn pin_views(&self) {
        for (id, entry) in &self.catalog.temporary_views() {
            if let CatalogEntry::Table(definition) = entry {
                // A view that cannot be listed is no fault until it is read, and then it is tried again.
                let _ = self.catalog.pins.table(id, definition).map(|table| table.listing());
            }
        }
    }
}
