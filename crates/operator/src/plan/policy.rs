//! The fields of a spec that govern a job's life.

use std::time::Duration;

use firesteel_api::DEFAULT_PENDING_TIMEOUT_SECONDS;
use serde_json::Value;

const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub suspend: bool,
    pub backoff_limit: u32,
    pub pending_timeout: Duration,
    pub deadline: Option<Duration>,
    pub ttl: Option<Duration>,
}

impl Policy {
    /// Reads each field by itself, so that a job whose spec is otherwise invalid can still be held, and expires.
    pub fn of(spec: &Value) -> Self {
        let number = |field: &str| spec[field].as_u64().map(|n| u32::try_from(n).unwrap_or(u32::MAX));
        let seconds = |n: u32| Duration::from_secs(n.into());
        Self {
            suspend: spec["suspend"] == true,
            backoff_limit: number("backoffLimit").unwrap_or(0),
            pending_timeout: seconds(number("pendingTimeoutSeconds").unwrap_or(DEFAULT_PENDING_TIMEOUT_SECONDS)),
            deadline: number("activeDeadlineSeconds").map(seconds),
            ttl: number("ttlSecondsAfterFinished").map(seconds),
        }
    }
}

/// The pause before the next retry, when `retries` have been made.
pub fn backoff(retries: u32) -> Duration {
    FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(retries)).min(LONGEST_BACKOFF)
}
