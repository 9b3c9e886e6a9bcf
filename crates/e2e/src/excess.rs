//! Makes a task take more than its pod may have.

use std::path::Path;
use std::{env, fs, hint, thread};

const MIB: usize = 1 << 20;

/// Passes the `memory` or the `disk` limit, and waits to be killed for it.
pub fn exceed(limit: &str) -> ! {
    match limit {
        "memory" => drop(hint::black_box(vec![1u8; 512 * MIB])),
        "disk" => {
            let scratch = env::var_os("SPARK_LOCAL_DIRS").expect("an executor pod should have a scratch folder");
            fs::write(Path::new(&scratch).join("ballast"), vec![1u8; 8 * MIB])
                .expect("the node's disk should have room");
        }
        _ => panic!("no limit is called {limit:?}"),
    }
    loop {
        thread::park();
    }
}
