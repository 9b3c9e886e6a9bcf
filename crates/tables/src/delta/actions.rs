//! The lines of a commit, which are also the rows of a checkpoint. Fields that we have no use for are left out.

use std::collections::BTreeMap;

use firesteel_storage::files::{canonical, join};
use firesteel_types::{error, refuse};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use uuid::Uuid;

use super::protocol::Protocol;
use crate::Result;
use crate::files::deleted_rows::DeletedRows;

/// What is escaped in a path. It is no more than other writers escape, since some readers match a `remove` to its `add`
/// by the escaped text.
const RESERVED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b':')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
/// The length of a UUID in Z85.
const ENCODED_UUID_CHARS: usize = 20;

pub type TextMap = BTreeMap<String, Option<String>>;

/// One of the fields is set, unless the action is of a kind that we pass over.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub add: Option<Add>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remove: Option<Remove>,
    #[serde(rename = "metaData", skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Box<Metadata>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Box<Protocol>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub txn: Option<Txn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain_metadata: Option<Box<DomainMetadata>>,
    /// Any JSON at all, by the protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit_info: Option<Json>,
    #[serde(skip_serializing)]
    pub sidecar: Option<Sidecar>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    /// A URI, which is usually relative to the table's folder.
    pub path: String,
    /// By physical name.
    #[serde(default)]
    pub partition_values: TextMap,
    pub size: u64,
    #[serde(default)]
    pub modification_time: i64,
    #[serde(default)]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Box<DeletionVector>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remove {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<i64>,
    #[serde(default)]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_file_metadata: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_values: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Box<DeletionVector>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    storage_type: String,
    path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u32>,
    size_in_bytes: u32,
    pub cardinality: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub format: Format,
    pub schema_string: String,
    #[serde(default)]
    pub partition_columns: Vec<String>,
    #[serde(default)]
    pub configuration: TextMap,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Format {
    pub provider: String,
    #[serde(default)]
    pub options: TextMap,
}

/// How far an application has come, so that it can tell what it has committed already.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Txn {
    pub app_id: String,
    pub version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_updated: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DomainMetadata {
    pub domain: String,
    pub configuration: String,
    pub removed: bool,
}

/// A further file of a checkpoint.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sidecar {
    pub path: String,
    pub size_in_bytes: u64,
}

/// What makes two actions be about the same thing: the file's whole path, and the name of its deletion vector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileKey(pub String, Option<String>);

impl FileKey {
    fn new(table: &str, uri: &str, vector: Option<&DeletionVector>) -> Result<Self> {
        let name = |it: &DeletionVector| format!("{}{}@{:?}", it.storage_type, it.path_or_inline_dv, it.offset);
        Ok(Self(whole_path(table, uri)?, vector.map(name)))
    }
}

/// The URI of a path inside a table's folder.
pub fn uri(relative: &str) -> String {
    utf8_percent_encode(relative, RESERVED).to_string()
}

/// The canonical path for a URI in the log, which may be relative to `folder`.
pub fn whole_path(folder: &str, uri: &str) -> Result<String> {
    let path = percent_decode_str(uri).decode_utf8().map_err(|_| error!("the log names {uri}, which is not UTF-8"))?;
    let is_absolute =
        uri.starts_with('/') || uri.split_once(":/").is_some_and(|(scheme, _)| !scheme.contains(['/', '=']));
    Ok(if is_absolute { canonical(&path)? } else { join(folder, &path) })
}

impl Add {
    pub fn key(&self, table: &str) -> Result<FileKey> {
        FileKey::new(table, &self.path, self.deletion_vector.as_deref())
    }

    /// The action that takes the file out of the table.
    pub fn removal(&self) -> Remove {
        Remove {
            path: self.path.clone(),
            deletion_timestamp: Some(super::now()),
            data_change: true,
            extended_file_metadata: Some(true),
            partition_values: Some(self.partition_values.clone()),
            size: Some(self.size),
            deletion_vector: self.deletion_vector.clone(),
        }
    }

    /// The value of a partition column. An empty string is NULL.
    pub fn partition_value(&self, physical_name: &str) -> Option<&str> {
        self.partition_values.get(physical_name)?.as_deref().filter(|value| !value.is_empty())
    }

    /// How many of the file's rows are in the table, if its statistics say.
    pub fn rows(&self) -> Option<u64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Count {
            num_records: u64,
        }
        let stored = serde_json::from_str::<Count>(self.stats.as_ref()?).ok()?.num_records;
        stored.checked_sub(self.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality))
    }
}

impl Remove {
    pub fn key(&self, table: &str) -> Result<FileKey> {
        FileKey::new(table, &self.path, self.deletion_vector.as_deref())
    }
}

impl DeletionVector {
    /// The file that holds the vector, unless the log itself does.
    pub fn file(&self, table: &str) -> Result<Option<String>> {
        let text = &self.path_or_inline_dv;
        match &*self.storage_type {
            "i" => Ok(None),
            "p" => whole_path(table, text).map(Some),
            "u" => {
                let parts = text.split_at_checked(text.len().saturating_sub(ENCODED_UUID_CHARS));
                let named =
                    parts.and_then(|(folder, id)| Some((folder, Uuid::from_slice(&z85::decode(id).ok()?).ok()?)));
                let Some((folder, id)) = named else {
                    refuse!("the log of {table} names a deletion vector badly: {text}")
                };
                Ok(Some(join(&join(table, folder), &format!("deletion_vector_{id}.bin"))))
            }
            other => refuse!(Unsupported, "deletion vectors of the storage type {other} are not supported"),
        }
    }

    pub fn rows(&self, table: &str) -> Result<DeletedRows> {
        let bytes = self.size_in_bytes;
        if let Some(path) = self.file(table)? {
            // The first byte of a file is the version of its format.
            return Ok(DeletedRows::Stored { path, offset: self.offset.unwrap_or(1).into(), bytes });
        }
        let mut vector = z85::decode(&self.path_or_inline_dv)
            .map_err(|cause| error!("a deletion vector in the log of {table} is damaged: {cause}"))?;
        vector.truncate(bytes as usize);
        Ok(DeletedRows::Inline(vector.into()))
    }
}

impl Metadata {
    /// A property, whose name may be in any case.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.configuration.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_deref()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.property(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}
