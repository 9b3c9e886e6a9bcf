//! The options of a read or a write, and the session's settings.

use firesteel_plan::{Options, Properties};
use firesteel_types::{SparkError, error};

use super::properties;
use crate::files::parquet::ParquetOptions;
use crate::options::{OptionList, OptionReader, choice, flag, option_list};

/// The session's settings for Delta tables.
#[derive(Clone, Debug, Default)]
pub struct DeltaSettings {
    /// Whether a write may add columns, unless its own option says.
    pub merges_schemas: bool,
    /// Whether `VACUUM` refuses to keep files for less time than the table asks.
    pub checks_retention: bool,
    /// Whether `replaceWhere` refuses new rows that its condition does not hold for.
    pub checks_replaced_rows: bool,
    /// The size up to which `OPTIMIZE` joins files.
    pub compacted_bytes: u64,
    /// What the history shows beside each commit, unless a write's own option says.
    pub user_metadata: Option<String>,
    /// The properties that a new table starts with.
    pub default_properties: Properties,
}

/// What `OPTIONS`, or a DataFrame's reader or writer, says of a Delta table.
#[derive(Clone, Debug)]
pub struct DeltaOptions {
    given: Options,
    pub(super) files: ParquetOptions,
    pub(super) version: Option<u64>,
    pub(super) timestamp: Option<String>,
    pub(super) user_metadata: Option<String>,
    pub(super) application: Option<String>,
    pub(super) application_version: Option<i64>,
    pub(super) changes_data: bool,
    /// `mergeSchema`.
    pub merges_schema: Option<bool>,
    /// `overwriteSchema`.
    pub overwrites_schema: bool,
    /// `partitionOverwriteMode`.
    pub overwrites_dynamically: Option<bool>,
    /// `replaceWhere`.
    pub replace_where: Option<String>,
    /// `optimizeWrite`: whether each partition's rows are brought together first, so that they make few files.
    pub rebalances: bool,
    /// The options that start with `delta.`, which are properties for a new table.
    pub properties: Properties,
}

fn number<T: std::str::FromStr>(text: &str) -> Result<T, SparkError> {
    text.trim().parse().map_err(|_| error!("'{text}' is not a version"))
}

const OPTIONS: OptionList<DeltaOptions> = option_list! {
    "versionAsOf": version = |text| Some(number(text)?);
    "timestampAsOf": timestamp = |text| Some(text.into());
    "userMetadata": user_metadata = |text| Some(text.into());
    "txnAppId": application = |text| Some(text.into());
    "txnVersion": application_version = |text| Some(number(text)?);
    "dataChange": changes_data = |text| flag(text)?;
    "mergeSchema": merges_schema = |text| Some(flag(text)?);
    "overwriteSchema": overwrites_schema = |text| flag(text)?;
    "partitionOverwriteMode": overwrites_dynamically = |text| Some(choice(text, [("static", false), ("dynamic", true)])?);
    "replaceWhere": replace_where = |text| Some(text.into());
    "optimizeWrite": rebalances = |text| flag(text)?;
};

impl Default for DeltaOptions {
    fn default() -> Self {
        Self {
            given: Options { format: Self::FORMAT.into(), pairs: Vec::new() },
            files: ParquetOptions::default(),
            version: None,
            timestamp: None,
            user_metadata: None,
            application: None,
            application_version: None,
            changes_data: true,
            merges_schema: None,
            overwrites_schema: false,
            overwrites_dynamically: None,
            replace_where: None,
            rebalances: false,
            properties: Properties::new(),
        }
    }
}

impl DeltaOptions {
    /// The format's name.
    pub const FORMAT: &str = "delta";

    pub(crate) fn new(given: &Options) -> Result<Self, Vec<SparkError>> {
        let mut others = given.clone();
        let properties = others.pairs.extract_if(.., |pair| properties::is_of_delta(&pair.key));
        let properties = properties.map(|pair| (pair.key, pair.value)).collect();
        let mut options = Self { given: given.clone(), properties, ..Self::default() };
        let mut reader = OptionReader::new(&others);
        options.files.read(&mut reader);
        reader.fill(&mut options, OPTIONS);
        reader.finish()?;
        let clash = if options.version.is_some() && options.timestamp.is_some() {
            "the options versionAsOf and timestampAsOf cannot both be given"
        } else if options.application.is_some() != options.application_version.is_some() {
            "the options txnAppId and txnVersion must be given together"
        } else if options.replace_where.is_some() && options.overwrites_dynamically == Some(true) {
            "the option replaceWhere cannot be given with a dynamic partitionOverwriteMode"
        } else if options.replace_where.is_some() && options.overwrites_schema {
            "the options replaceWhere and overwriteSchema cannot both be given"
        } else {
            return Ok(options);
        };
        Err(vec![SparkError::new(clash)])
    }

    pub(crate) fn as_given(&self) -> &Options {
        &self.given
    }

    /// Whether they ask for an earlier version.
    pub fn travels(&self) -> bool {
        self.version.is_some() || self.timestamp.is_some()
    }
}
