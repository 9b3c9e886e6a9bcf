//! A delay that grows while something keeps failing.

use std::time::Duration;

use firesteel_scheduler::Time;

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(10);
/// How long without a failure it takes for the earlier ones to be forgotten.
const MEMORY: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub struct Backoff {
    delay: Duration,
    until: Time,
}

impl Backoff {
    /// Failures during a delay count as the one that began it, so a batch that fails together is not punished.
    pub fn fail(&mut self, now: Time) {
        if now >= self.until {
            self.delay = if now.since(self.until) > MEMORY { FIRST } else { (self.delay * 2).clamp(FIRST, LONGEST) };
            self.until = now + self.delay;
        }
    }

    /// When the next try may be made.
    pub fn until(&self) -> Time {
        self.until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delay_after_failing(backoff: &mut Backoff, now: Time) -> u128 {
        backoff.fail(now);
        backoff.fail(now);
        backoff.until().since(now).as_millis()
    }

    #[test]
    fn it_doubles_up_to_a_limit_and_is_forgotten_in_time() {
        let mut backoff = Backoff::default();

        let delays = [(); 8].map(|()| {
            let now = backoff.until();
            delay_after_failing(&mut backoff, now)
        });
        let much_later = backoff.until() + 2 * MEMORY;

        assert_eq!(delays, [250, 500, 1000, 2000, 4000, 8000, 10_000, 10_000]);
        assert_eq!(delay_after_failing(&mut backoff, much_later), 250);
    }
}
