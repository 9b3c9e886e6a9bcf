//! Answers the probes, from how the election's rounds are going. Leader and standby both take part in those.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A round ends within seconds, even when the API server does not answer.
const STALE: Duration = Duration::from_secs(30);

pub struct Health {
    last_round: Mutex<Instant>,
    last_answer: Mutex<Option<Instant>>,
}

impl Health {
    pub fn new() -> Self {
        Self { last_round: Mutex::new(Instant::now()), last_answer: Mutex::new(None) }
    }

    pub fn record_round(&self, answered: bool) {
        *self.last_round.lock() = Instant::now();
        if answered {
            *self.last_answer.lock() = Some(Instant::now());
        }
    }

    /// The election shares its task with the reconcilers, so this also fails if one of them blocks.
    pub fn is_alive(&self) -> bool {
        self.last_round.lock().elapsed() < STALE
    }

    pub fn is_ready(&self) -> bool {
        self.last_answer.lock().is_some_and(|answer| answer.elapsed() < STALE)
    }
}
