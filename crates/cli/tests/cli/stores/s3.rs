//! SeaweedFS, a real S3 server.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::http::{Request, serve};
use super::{Running, count_rows, elements, firesteel, wait_until};

pub const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "test-key"), ("AWS_SECRET_ACCESS_KEY", "test-secret")];

/// Each part of the server has its gRPC port this far above its HTTP port.
const GRPC_OFFSET: u16 = 10_000;

/// The ports of one part of the server, which no other server on this machine can have.
///
/// An address of its own is not enough. The parts call each other through sockets in `/tmp` that are named after their
/// ports alone, so two servers with the same ports would call each other's parts.
struct Ports {
    part: &'static str,
    http: u16,
    /// The same two ports on 127.0.0.1, so that the kernel gives them to nobody else.
    _reserved: [TcpListener; 2],
}

impl Ports {
    fn reserve(part: &'static str) -> Self {
        loop {
            let first = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
            let http = first.local_addr().unwrap().port();
            let Some(grpc) = http.checked_add(GRPC_OFFSET) else { continue };
            if let Ok(second) = TcpListener::bind((Ipv4Addr::LOCALHOST, grpc)) {
                return Self { part, http, _reserved: [first, second] };
            }
        }
    }
}

impl Drop for Ports {
    /// A server that is killed leaves its sockets behind.
    fn drop(&mut self) {
        let Self { part, http, .. } = *self;
        let _ = std::fs::remove_file(format!("/tmp/seaweedfs-{part}-{http}.sock"));
        let _ = std::fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", http + GRPC_OFFSET));
    }
}

/// A server with the empty buckets `data` and `other`. The tests look at it with no keys, and none of our code.
pub struct S3 {
    pub address: String,
    _server: Running,
    _ports: [Ports; 4],
    folder: tempfile::TempDir,
}

impl Drop for S3 {
    /// Shows a test that fails what the server has complained of.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            let complaints: Vec<_> = log.lines().filter(|line| line.starts_with(['W', 'E', 'F'])).collect();
            eprintln!("SeaweedFS's last warnings:\n{}", complaints[complaints.len().saturating_sub(30)..].join("\n"));
        }
    }
}

impl S3 {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let identities = json!({"identities": [
            {"name": "test", "credentials": [{"accessKey": KEYS[0].1, "secretKey": KEYS[1].1}], "actions": ["Admin"]},
            {"name": "anonymous", "actions": ["Read", "List"]},
        ]});
        std::fs::write(folder.path().join("s3.json"), identities.to_string()).unwrap();
        // The reserved ports are free on a loopback address of this process's own.
        let [_, high, middle, low] = std::process::id().to_be_bytes();
        let host = format!("127.{}.{middle}.{low}", 64 + high);
        let ports = ["master", "s3", "filer", "volume"].map(Ports::reserve);
        let [master, address, ..] = ports.each_ref().map(|ports| format!("{host}:{}", ports.http));
        let server = Command::new("weed")
            .args(["server", "-dir=.", &format!("-ip={host}"), &format!("-ip.bind={host}"), "-master.telemetry=false"])
            .args(["-master.volumeSizeLimitMB=64", "-volume.max=64", "-s3", "-s3.config=s3.json"])
            .args([&format!("-s3.ip.bind={host}"), "-s3.port.iceberg=0"])
            .args(ports.iter().map(|ports| format!("-{}.port={}", ports.part, ports.http)))
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn();
        let s3 = Self { address, _server: Running(server.expect("weed should be on PATH")), _ports: ports, folder };
        wait_until("the S3 server answers", || Request::new("GET", "/").fetch(&s3.address).is_ok());
        let commands = s3.folder.path().join("commands");
        std::fs::write(&commands, "s3.bucket.create -name data\ns3.bucket.create -name other\n").unwrap();
        let mut shell = Command::new("weed");
        shell.args(["shell", &format!("-master={master}")]).stdin(File::open(commands).unwrap());
        assert!(shell.output().unwrap().status.success());
        s3
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Starts a proxy, and gives its URL. `answer` is given a way to ask the server.
    pub fn proxy(
        &self,
        answer: impl Fn(&Request, &dyn Fn(&Request) -> Option<Vec<u8>>) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> String {
        let address = self.address.clone();
        serve(move |request| answer(request, &|request| Some(request.forward(&address))))
    }

    /// Kills a job at its first change to the store past those `allowed`. The result is false if it ends well before that.
    pub fn kill_after_changes(&self, allowed: usize, job: impl FnOnce(&str) -> Command) -> bool {
        let asked = Arc::new(AtomicUsize::new(0));
        let answered = Arc::new(AtomicUsize::new(0));
        let counts = (Arc::clone(&asked), Arc::clone(&answered));
        let proxy = self.proxy(move |request, server| {
            if !request.is_change() {
                return server(request);
            }
            let response = (counts.0.fetch_add(1, SeqCst) < allowed).then(|| server(request))?;
            counts.1.fetch_add(1, SeqCst);
            response
        });
        let mut job = Running(job(&proxy).spawn().unwrap());
        let is_stuck = || asked.load(SeqCst) > allowed && answered.load(SeqCst) == allowed;
        wait_until("the job ends or is held up", || is_stuck() || job.0.try_wait().unwrap().is_some());
        assert!(is_stuck() || job.0.wait().unwrap().success());
        is_stuck()
    }

    pub fn sql(&self, script: &str) -> Command {
        sql_through(&self.url(), script)
    }

    fn get(&self, target: &str) -> String {
        Request::new("GET", &target.replace('%', "%25")).fetch(&self.address).unwrap()
    }

    /// The keys in `data` that start with a prefix.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        elements(&self.get(&format!("/data?list-type=2&prefix={prefix}")), "Key").into_iter().map(Into::into).collect()
    }

    pub fn open_uploads(&self, prefix: &str) -> usize {
        elements(&self.get(&format!("/data?uploads&prefix={prefix}")), "UploadId").len()
    }

    pub fn count_rows(&self, prefix: &str) -> String {
        count_rows(&self.keys(prefix), |key| self.get(&format!("/data/{key}")))
    }
}

pub fn sql_through(endpoint: &str, script: &str) -> Command {
    firesteel(&[KEYS[0], KEYS[1], ("AWS_ENDPOINT_URL", endpoint), ("AWS_REGION", "us-east-1")], script)
}
