//! The features that a table asks of its readers and writers, and which of them we have.

use std::collections::BTreeSet;

use firesteel_types::refuse;
use serde::{Deserialize, Serialize};

use crate::Result;

/// The versions from which a protocol lists its features.
const LISTING_READER: u32 = 3;
const LISTING_WRITER: u32 = 7;

pub const COLUMN_MAPPING: &str = "columnMapping";

/// The features that an older writer version implies, each with the first version that does.
const IMPLIED: [(&str, u32); 7] = [
    ("appendOnly", 2),
    ("invariants", 2),
    ("checkConstraints", 3),
    ("changeDataFeed", 4),
    ("generatedColumns", 4),
    (COLUMN_MAPPING, 5),
    ("identityColumns", 6),
];

/// The features that concern readers too, and that we have. A column of `VARIANT` is refused where it is met.
const FOR_READERS: [&str; 9] = [
    COLUMN_MAPPING,
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
];

/// The newer features for writers that we have. Those in [`IMPLIED`] are refused only if a table makes use of them.
const FOR_WRITERS: [&str; 3] = ["allowColumnDefaults", "domainMetadata", "inCommitTimestamp"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: u32,
    pub min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<BTreeSet<String>>,
}

impl Default for Protocol {
    fn default() -> Self {
        Self { min_reader_version: 1, min_writer_version: 2, reader_features: None, writer_features: None }
    }
}

fn first_version(feature: &str) -> Option<u32> {
    IMPLIED.iter().find(|(name, _)| *name == feature).map(|&(_, version)| version)
}

impl Protocol {
    /// All features, whether they are listed or implied.
    pub fn features(&self) -> BTreeSet<String> {
        let is_implied = |version: u32| (version..LISTING_WRITER).contains(&self.min_writer_version);
        let implied = IMPLIED.iter().filter(|(_, version)| is_implied(*version)).map(|(name, _)| name.to_string());
        let of_reader = (self.min_reader_version == 2).then(|| COLUMN_MAPPING.to_owned());
        implied
            .chain(of_reader)
            .chain(self.reader_features.iter().chain(&self.writer_features).flatten().cloned())
            .collect()
    }

    pub fn check_readable(&self, table: &str) -> Result<()> {
        if self.min_reader_version > LISTING_READER {
            refuse!(
                Unsupported,
                "cannot read {table}: Delta's reader version {} is not supported",
                self.min_reader_version
            );
        }
        match self.reader_features.iter().flatten().find(|feature| !FOR_READERS.contains(&feature.as_str())) {
            Some(feature) => refuse!(Unsupported, "cannot read {table}: its table feature {feature} is not supported"),
            None => Ok(()),
        }
    }

    pub fn check_writable(&self, table: &str) -> Result<()> {
        if self.min_writer_version > LISTING_WRITER {
            refuse!(
                Unsupported,
                "cannot write to {table}: Delta's writer version {} is not supported",
                self.min_writer_version
            );
        }
        let is_known = |feature: &str| {
            FOR_READERS.contains(&feature) || FOR_WRITERS.contains(&feature) || first_version(feature).is_some()
        };
        match self.features().iter().find(|feature| !is_known(feature)) {
            Some(feature) => {
                refuse!(Unsupported, "cannot write to {table}: its table feature {feature} is not supported")
            }
            None => Ok(()),
        }
    }

    /// The least protocol that has all that this one has, these features too, and at least these versions.
    pub fn raised(&self, wanted: &BTreeSet<String>, reader: u32, writer: u32) -> Self {
        // Reader version 2 implies column mapping, whatever the writer's version does.
        let of_writer = Self { min_reader_version: 1, ..self.clone() }.features();
        let missing: Vec<_> = wanted.difference(&of_writer).cloned().collect();
        if missing.is_empty() && reader <= self.min_reader_version && writer <= self.min_writer_version {
            return self.clone();
        }
        let versions = missing.iter().map(|feature| first_version(feature).unwrap_or(LISTING_WRITER));
        let for_reader = if reader >= LISTING_READER { LISTING_WRITER } else { 0 };
        let writer = versions.fold(writer.max(for_reader).max(self.min_writer_version), u32::max);
        let reader = reader.max(self.min_reader_version);
        if writer < LISTING_WRITER {
            let reader = reader.max(if wanted.contains(COLUMN_MAPPING) { 2 } else { 1 });
            return Self { min_reader_version: reader, min_writer_version: writer, ..Self::default() };
        }
        let mut features = self.features();
        features.extend(missing);
        let for_readers: BTreeSet<_> =
            features.iter().filter(|it| FOR_READERS.contains(&it.as_str())).cloned().collect();
        let reader = if for_readers.is_empty() && reader < LISTING_READER { 1 } else { reader.max(LISTING_READER) };
        Self {
            min_reader_version: reader,
            min_writer_version: writer,
            reader_features: (reader >= LISTING_READER).then_some(for_readers),
            writer_features: Some(features),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn raised(from: &Protocol, feature: &str) -> Protocol {
        from.raised(&[feature.to_owned()].into(), 0, 0)
    }

    #[test]
    fn an_old_feature_raises_the_versions_and_a_new_one_lists_all_that_they_implied() {
        let mapped = raised(&Protocol::default(), COLUMN_MAPPING);
        assert_eq!(serde_json::to_string(&mapped).unwrap(), r#"{"minReaderVersion":2,"minWriterVersion":5}"#);
        assert_eq!(raised(&mapped, "checkConstraints"), mapped);
        assert_eq!(raised(&Protocol { min_reader_version: 2, ..Protocol::default() }, COLUMN_MAPPING), mapped);

        let listed = raised(&mapped, "timestampNtz");
        assert_eq!((listed.min_reader_version, listed.min_writer_version), (3, 7));
        assert_eq!(listed.reader_features, Some([COLUMN_MAPPING.into(), "timestampNtz".into()].into()));
        assert!(listed.writer_features.unwrap().is_superset(&mapped.features()));

        let for_writers = raised(&Protocol::default(), "allowColumnDefaults");
        assert_eq!((for_writers.min_reader_version, for_writers.reader_features), (1, None));
    }
}
