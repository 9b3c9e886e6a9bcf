//! Knows the folders of other table formats. Only such a table's own log says which of its files count, so to read them as
//! plain files gives wrong rows, and to write there breaks the table.

use crate::files::{
    FileInfo, FileSystem, in_parallel, is_hidden, join, name, parent, relative, resolved, unless_forbidden,
};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Delta,
    Hudi,
    Iceberg,
    Stream,
}

#[derive(Clone, Debug)]
pub struct ForeignTable {
    pub folder: String,
    pub format: Format,
}

impl Format {
    const ALL: [Self; 4] = [Self::Delta, Self::Hudi, Self::Iceberg, Self::Stream];

    /// The folder of its log.
    fn log(self) -> &'static str {
        match self {
            Self::Delta => "_delta_log",
            Self::Hudi => ".hoodie",
            Self::Iceberg => "metadata",
            Self::Stream => "_spark_metadata",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Delta => "a Delta table",
            Self::Hudi => "a Hudi table",
            Self::Iceberg => "an Iceberg table",
            Self::Stream => "the output of a streaming query",
        }
    }

    /// The format whose log has this name. Iceberg's is too common a name to go by.
    pub fn with_log(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| *format != Self::Iceberg && format.log() == name)
    }

    /// Whether a table would own the folder at this path inside it.
    fn would_own(self, inside: &str) -> bool {
        let first = inside.split('/').next().unwrap_or_default();
        let is_partition = inside.is_empty() || inside.split('/').all(|name| name.contains('='));
        match self {
            _ if is_partition || first == self.log() => true,
            Self::Delta | Self::Hudi => !is_hidden(first),
            Self::Iceberg => first == "data",
            Self::Stream => false,
        }
    }

    fn has_log_in(self, files: &dyn FileSystem, folder: &str) -> Result<bool> {
        let log = join(folder, self.log());
        match self {
            Self::Iceberg => Ok(!files.list(&log, &is_iceberg_metadata)?.is_empty()),
            _ => Ok(files.stat(&log)?.is_some()),
        }
    }
}

fn is_iceberg_metadata(name: &str) -> bool {
    name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz")
}

impl ForeignTable {
    /// The table that a folder is, or is a part of, through any links. The job may have no right to look above it.
    pub fn around(files: &dyn FileSystem, folder: &str) -> Result<Option<Self>> {
        let mut paths = vec![folder.to_owned(), resolved(folder)];
        paths.dedup();
        let mut candidates = Vec::new();
        for path in &paths {
            for outer in std::iter::successors(Some(path.as_str()), |inner| parent(inner)) {
                let owners = Format::ALL
                    .into_iter()
                    .filter(|format| format.would_own(relative(path, outer).unwrap_or_default()));
                candidates.extend(owners.map(|format| Self { folder: outer.to_owned(), format }));
            }
        }
        let exist =
            in_parallel(files, &candidates, |table| unless_forbidden(table.format.has_log_in(files, &table.folder)))?;
        Ok(candidates.into_iter().zip(exist).find_map(|(table, exists)| exists?.then_some(table)))
    }

    /// The table whose log this file is a part of, if that is in `folder`.
    pub fn with_log_file(path: &str, folder: &str) -> Option<Self> {
        let levels = std::iter::successors(Some(path), |inner| parent(inner));
        levels.take_while(|inner| inner.len() > folder.len()).find_map(|inner| {
            let is_iceberg =
                name(inner) == Format::Iceberg.log() && parent(path) == Some(inner) && is_iceberg_metadata(path);
            let format = Format::with_log(name(inner)).or(is_iceberg.then_some(Format::Iceberg))?;
            Some(Self { folder: parent(inner)?.to_owned(), format })
        })
    }

    /// Whether a file is one of its data files. Those of its log can be read like any others.
    fn has_data_file(&self, path: &str) -> bool {
        let is_data = |inside: &str| !is_hidden(inside) && inside.split('/').next() != Some(self.format.log());
        relative(path, &self.folder)
            .map_or_else(|| relative(&resolved(path), &self.folder).is_some_and(is_data), is_data)
    }

    /// Refuses to read these files if one is among its data files.
    pub fn check_owns_none<'a>(&self, mut files: impl Iterator<Item = &'a FileInfo>) -> Result<()> {
        if files.any(|file| self.has_data_file(&file.path)) { Err(self.refusal_to_read()) } else { Ok(()) }
    }

    fn refusal_to_read(&self) -> Error {
        let advice =
            if self.format == Format::Delta { "read it with the format delta" } else { "that is not supported" };
        Error::Refused(format!(
            "cannot read {} as plain files: it is {}, and only its {} says which of them hold current rows; {advice}",
            self.folder,
            self.format.description(),
            self.format.log()
        ))
    }

    pub fn refusal_to_write(&self, folder: &str) -> Error {
        let subject = if self.folder == folder { "it" } else { &self.folder };
        let is_delta_table = self.format == Format::Delta && self.folder == folder;
        let advice = if is_delta_table { "write with the format delta" } else { "choose another folder" };
        Error::Refused(format!(
            "cannot write to {folder}: {subject} is {}, whose log would no longer match its files; {advice}",
            self.format.description()
        ))
    }
}
