//! Says whether the job is to blame for the end of an executor's pod, and what to change.

use firesteel_api::pod::{Cause, End, Exit};
use firesteel_api::protocol::clip;
use firesteel_scheduler::{Loss, LossKind};

const MEMORY_ADVICE: &str = "raise spec.executor.memory, or use more partitions";
const DISK_ADVICE: &str = "give the `scratch` volume more room in spec.executor.template, or use more executors";
const EARLY_EXIT_ADVICE: &str = "the program must call firesteel::run in executors too, before it does anything else";

pub fn loss(end: &End) -> Loss {
    let crashed =
        |message, advice: Option<&str>| Loss { kind: LossKind::Crashed, message, advice: advice.map(Into::into) };
    match (&end.cause, &end.exit) {
        (Cause::OutOfMemory(_), _) => crashed(end.summary(), Some(MEMORY_ADVICE)),
        (Cause::OutOfDisk(_), _) => crashed(end.summary(), Some(DISK_ADVICE)),
        (Cause::Exited, Some(Exit { code: 0, .. })) => crashed(end.summary(), Some(EARLY_EXIT_ADVICE)),
        (Cause::Exited, Some(Exit { code: Exit::SIGTERM, .. })) => disrupted("stopped by SIGTERM"),
        (Cause::Exited, Some(exit)) => match last_words(&exit.message) {
            Some(words) => crashed(format!("{}: {}", end.summary(), clip(words, 512)), None),
            None => crashed(end.summary(), None),
        },
        (Cause::Exited | Cause::Failed(_), _) => crashed(clip(&end.summary(), 1024), None),
        (Cause::Deleted | Cause::Disrupted(_) | Cause::Rejected(_), _) => disrupted(&end.summary()),
    }
}

pub fn disrupted(message: &str) -> Loss {
    Loss { kind: LossKind::Disrupted, message: message.into(), advice: None }
}

/// The last line of a log, but for the hint that Rust prints after a panic.
fn last_words(log: &str) -> Option<&str> {
    log.lines().map(str::trim).rfind(|line| !line.is_empty() && !line.starts_with("note: run with `RUST_BACKTRACE"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss_from(cause: Cause, code: i32, log: &str) -> Loss {
        loss(&End { cause, exit: Some(Exit { code, message: log.into(), time: None }), settled: true })
    }

    #[test]
    fn its_own_limits_count_against_the_job_and_come_with_advice() {
        let memory = loss_from(Cause::OutOfMemory(Some("512Mi".into())), 137, "");
        let disk = loss_from(Cause::OutOfDisk("too much".into()), 143, "");

        assert_eq!((memory.kind, memory.message.as_str()), (LossKind::Crashed, "OOMKilled at the 512Mi limit"));
        assert_eq!(memory.advice.as_deref(), Some(MEMORY_ADVICE));
        assert_eq!((disk.kind, disk.advice.as_deref()), (LossKind::Crashed, Some(DISK_ADVICE)));
    }

    #[test]
    fn a_crash_carries_the_last_line_of_the_log() {
        let loss = loss_from(Cause::Exited, 101, "starting\nno such file\nnote: run with `RUST_BACKTRACE=1`\n");

        assert_eq!((loss.kind, loss.message.as_str()), (LossKind::Crashed, "exited with code 101: no such file"));
    }

    #[test]
    fn an_exit_that_nobody_asked_for_is_a_crash_even_with_code_zero() {
        assert_eq!(loss_from(Cause::Exited, 0, "").kind, LossKind::Crashed);
    }

    #[test]
    fn what_is_done_to_a_pod_does_not_count_whatever_its_exit_code() {
        for cause in [Cause::Deleted, Cause::Disrupted("Evicted".into()), Cause::Rejected("OutOfcpu".into())] {
            assert_eq!(loss_from(cause, 1, "").kind, LossKind::Disrupted);
        }
        assert_eq!(loss_from(Cause::Exited, 143, "").kind, LossKind::Disrupted);
    }
}
