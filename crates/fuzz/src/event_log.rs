//! An event log, opened by the history server and drawn as each kind of page.

use std::io::Write;
use std::net::TcpStream;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use firesteel_runtime::Retention;
use firesteel_ui::{Server, serve_history};
use tempfile::TempDir;

use crate::{Target, files};

pub const TARGET: Target = Target { name: "event-log", seeds: || files("crates/ui/samples", ""), run };

const PAGES: &str =
    "jobs job?id=0 job?id=1 stages stage?id=0 stage?id=1&sort=duration executors storage sql statement?id=0 settings";

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
static SERVER: LazyLock<Server> = LazyLock::new(|| {
    // So little is kept that the seeds overflow it.
    let retention = Retention { jobs: 2, stages: 3, tasks: 12, dead_executors: 1, statements: 2 };
    serve_history(FOLDER.path().to_str().unwrap(), None, 0, retention).unwrap()
});

fn run(input: &[u8]) -> bool {
    static LOGS: AtomicU64 = AtomicU64::new(0);
    let name = LOGS.fetch_add(1, Ordering::Relaxed).to_string();
    let path = FOLDER.path().join(&name);
    std::fs::write(&path, input).unwrap();

    let statuses: Vec<_> =
        PAGES.split(' ').map(|page| status_of(&format!("{name}/{page}"))).chain([status_of("")]).collect();
    std::fs::remove_file(path).unwrap();
    assert!(statuses.iter().all(|status| ["200", "404", "422"].contains(&&**status)), "{statuses:?}");
    statuses[0] == "200"
}

fn status_of(path: &str) -> String {
    let mut connection = TcpStream::connect(SERVER.url().trim_start_matches("http://")).unwrap();
    connection.write_all(format!("GET /{path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
    std::io::read_to_string(connection).unwrap().split(' ').nth(1).unwrap().to_owned()
}
