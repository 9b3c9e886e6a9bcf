//! Waits for a future on a thread that a program lent us, which may be inside an async runtime of its own.

/// Blocks until `future` is ready. Tokio's own `block_on` would panic inside a runtime.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    // Tokio stops a task after so many steps until it yields, which a caller that is blocked here never does.
    futures::executor::block_on(tokio::task::coop::unconstrained(future))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_caller_inside_a_runtime_can_wait_any_number_of_times() {
        let (done, outcome) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Runtime::new().unwrap();
            let wait = |n: u32| block_on(tokio::spawn(async move { n })).unwrap();
            done.send(runtime.block_on(async { (0..1000).map(wait).sum::<u32>() })).unwrap();
        });

        assert_eq!(outcome.recv_timeout(Duration::from_secs(60)), Ok(499_500));
    }
}
