//! What the operator and a driver tell each other.
//!
//! A driver is built into a user's image, and may be much older or newer than the operator. So every message is a
//! JSON object with a `version`. Readers ignore fields that they do not know, a new field needs a default, and the
//! version rises only for a change that an older reader would misread.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::pod::RawPod;
use crate::status::Reason;

const VERSION: u32 = 1;

/// The variable in which a driver gets `spec.sql`.
pub const SQL_ENV: &str = "FIRESTEEL_SQL";
/// The variable in which a driver gets `spec.python.script`.
pub const PYTHON_ENV: &str = "FIRESTEEL_PYTHON";
/// The setting that names a run. A manifest cannot give it, since a later run of that manifest would skip its writes.
pub const RUN_ID_SETTING: &str = "spark.firesteel.runId";
/// The variable in a driver pod that holds its [`Launch`].
pub const LAUNCH_ENV: &str = "FIRESTEEL_LAUNCH";
/// The variable in a driver pod that holds the pod's UID.
pub const DRIVER_UID_ENV: &str = "FIRESTEEL_DRIVER_POD_UID";
/// The variable in a driver pod that holds the pod's IP address.
pub const DRIVER_IP_ENV: &str = "FIRESTEEL_DRIVER_POD_IP";
/// The variable in a driver pod that holds its node's name.
pub const DRIVER_NODE_ENV: &str = "FIRESTEEL_DRIVER_NODE_NAME";
/// The most losses in one [`Progress`].
pub const MAX_LOSSES: usize = 32;
/// The key in the zones ConfigMap that holds the [`Zones`].
pub const ZONES_KEY: &str = "zones.json";
/// The file to which a driver writes its [`Termination`].
pub const TERMINATION_PATH: &str = "/dev/termination-log";
/// How much of that file the kubelet keeps.
pub const MAX_TERMINATION_BYTES: usize = 4096;
/// Ends each line of a driver's standard error in its pod's log. It is blank, so people and JSON readers pass over it.
pub const MESSAGE_MARK: &str = " \t  \t \t ";
/// containerd stores a longer line of a log in pieces of this size. No marked line is as long.
pub const LOG_PIECE_BYTES: usize = 16 << 10;

/// Why a message cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The message is not the JSON expected.
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    /// A later release wrote it, in a form that this one would misread.
    #[error("it has version {0}, and this release of Firesteel reads version {VERSION}; upgrade it")]
    TooNew(u32),
}

/// Something that passes between the operator and a driver.
pub trait Message: Serialize + DeserializeOwned {
    /// The message as JSON, with its version.
    fn encode(&self) -> String {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u32,
            #[serde(flatten)]
            message: &'a T,
        }
        json!(Versioned { version: VERSION, message: self }).to_string()
    }

    /// Reads what [`Message::encode`] wrote, in this release or another.
    fn decode(text: &str) -> Result<Self, DecodeError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_str::<Versioned>(text)?.version {
            ..=VERSION => Ok(serde_json::from_str(text)?),
            newer => Err(DecodeError::TooNew(newer)),
        }
    }
}

/// From the operator: all that a driver needs to know. It names every object, so a driver derives no name itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    /// The job's name.
    pub job: String,
    /// The job's namespace.
    pub namespace: String,
    /// The driver's own pod.
    pub driver_pod: String,
    /// The job's settings, by their Spark names.
    pub settings: BTreeMap<String, String>,
    /// An executor's pod, but for its name, number, owner and the variables that lead it to the driver.
    pub executor_pod: RawPod,
    /// What an executor's number is appended to, to give its pod's name.
    pub executor_prefix: String,
    /// The label selector for this driver's executor pods.
    pub executor_selector: String,
    /// The name of the Secret in which the driver puts its executors' credentials.
    pub secret: String,
    /// The labels of that Secret.
    pub secret_labels: BTreeMap<String, String>,
    /// The ConfigMap that holds the [`Zones`].
    pub zones_config_map: String,
    /// The longest unbroken wait for any executor while tasks wait.
    #[serde(default)]
    pub pending_timeout_seconds: Option<u32>,
    /// Whether every executor must run in the driver's zone.
    #[serde(default)]
    pub single_zone: bool,
}

/// From the operator: where the nodes are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Zones {
    /// The zone of every node that has one, by the node's name.
    pub nodes: BTreeMap<String, String>,
    /// The node label that the zones come from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// From a driver: how far it has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// Stages that have finished.
    pub stages_done: u32,
    /// Stages known so far.
    pub stages: u32,
    /// Tasks that have finished.
    pub tasks_done: u64,
    /// Tasks known so far.
    pub tasks: u64,
    /// Tasks that ran again because their output was lost.
    pub recomputed_tasks: u64,
    /// Executors that are registered.
    pub executors_ready: u32,
    /// Executors that are wanted and have yet to register.
    pub executors_pending: u32,
    /// Executors that registered and were lost.
    pub executors_lost: u32,
    /// What keeps an executor from starting, if anything does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// The latest executors to be lost, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<ExecutorLoss>,
}

/// An executor that was lost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecutorLoss {
    /// Which of this driver's losses it is, from 1.
    pub number: u32,
    /// The executor's id.
    pub executor: u32,
    /// The executor's pod.
    pub pod: String,
    /// The executor's node, if it had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// What became of it, and what to change.
    pub cause: String,
}

/// Something that keeps a pod from starting, and that may need a person.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Obstacle {
    /// One word, such as `Unschedulable`, `ErrImagePull` or `QuotaExceeded`.
    pub reason: String,
    /// The details.
    pub message: String,
}

/// From a driver: its last word. Its exit code, not this, decides whether the job succeeded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Termination {
    /// Why the program failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The kind of failure, if it is one that the job's status has a reason for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How many bytes of standard output the driver put in its pod's log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_bytes: Option<u64>,
}

impl Message for Launch {}
impl Message for Zones {}
impl Message for Progress {}
impl Message for Termination {}

impl Obstacle {
    /// An obstacle of bounded size.
    pub fn new(reason: &str, message: &str) -> Self {
        Self { reason: clip(reason, 64), message: clip(message, 1024) }
    }
}

impl Termination {
    /// The message for an outcome, with as much of the error as fits in [`MAX_TERMINATION_BYTES`] once it is encoded.
    /// `reason` is the kind of failure that an error is.
    pub fn new(outcome: Result<(), &str>, reason: Option<Reason>) -> Self {
        let Err(error) = outcome else { return Self::default() };
        Self { error: Some(error.into()), reason: reason.map(|reason| reason.to_string()), output_bytes: None }.fitted()
    }

    /// The same with the size of the output, for which the error makes room.
    #[must_use]
    pub fn with_output(self, bytes: u64) -> Self {
        Self { output_bytes: Some(bytes), ..self }.fitted()
    }

    fn fitted(mut self) -> Self {
        let Some(error) = self.error.take() else { return self };
        let clipped = |bytes| Self { error: Some(clip(&error, bytes)), ..self.clone() };
        let budgets: Vec<usize> = (0..=MAX_TERMINATION_BYTES).collect();
        let too_large = budgets.partition_point(|&bytes| clipped(bytes).encode().len() <= MAX_TERMINATION_BYTES);
        clipped(too_large.saturating_sub(1))
    }
}

/// The start of `text`, in at most `bytes` bytes, marked if anything was cut.
pub fn clip(text: &str, bytes: usize) -> String {
    const MARK: &str = "...";
    match bytes.checked_sub(MARK.len()) {
        _ if text.len() <= bytes => text.to_owned(),
        Some(room) => format!("{}{MARK}", &text[..text.floor_char_boundary(room)]),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wire_form_is_fixed() {
        let zones = Zones { nodes: [("node-1".into(), "zone-a".into())].into(), label: Some("rack".into()) };
        let progress = Progress { obstacle: Some(Obstacle::new("Unschedulable", "no room")), ..Progress::default() };

        assert_eq!(zones.encode(), r#"{"label":"rack","nodes":{"node-1":"zone-a"},"version":1}"#);
        assert_eq!(Termination::new(Err("boom"), None).encode(), r#"{"error":"boom","version":1}"#);
        assert_eq!(Termination::new(Ok(()), None).encode(), r#"{"version":1}"#);
        assert_eq!(Termination::new(Ok(()), None).with_output(7).encode(), r#"{"outputBytes":7,"version":1}"#);
        assert_eq!(
            progress.encode(),
            r#"{"executorsLost":0,"executorsPending":0,"executorsReady":0,"#.to_owned()
                + r#""obstacle":{"message":"no room","reason":"Unschedulable"},"#
                + r#""recomputedTasks":0,"stages":0,"stagesDone":0,"tasks":0,"tasksDone":0,"version":1}"#
        );
    }

    #[test]
    fn unknown_and_missing_fields_are_tolerated() {
        let progress = Progress::decode(r#"{"version":1,"tasks":7,"spilledBytes":{"disk":1}}"#).unwrap();

        assert_eq!(progress, Progress { tasks: 7, ..Progress::default() });
    }

    #[test]
    fn a_later_version_and_other_json_are_refused() {
        assert!(matches!(Zones::decode(r#"{"version":2,"nodes":[]}"#), Err(DecodeError::TooNew(2))));
        assert!(matches!(Termination::decode(r#"{"level":"error"}"#), Err(DecodeError::Malformed(_))));
    }

    #[test]
    fn a_long_error_fills_the_termination_message_and_no_more() {
        for unit in ["x", "é", "🔥", "\"", "\u{1}", "a\n"] {
            let encoded = Termination::new(Err(&unit.repeat(5000)), None).encode();

            assert!((MAX_TERMINATION_BYTES - 8..=MAX_TERMINATION_BYTES).contains(&encoded.len()), "{unit:?}");
            let error = Termination::decode(&encoded).unwrap().error.unwrap();
            assert!(error.starts_with(unit) && error.ends_with("..."));
            let counted = Termination::decode(&encoded).unwrap().with_output(u64::MAX);
            assert!(counted.encode().len() <= MAX_TERMINATION_BYTES && counted.error.unwrap().starts_with(unit));
        }
    }
}
