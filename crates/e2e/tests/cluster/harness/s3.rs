//! A real S3 server, SeaweedFS, on an address of this host that pods can reach.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use super::tools::Tool;
use super::wait_for;

const PORT: u16 = 8333;

/// A server with an empty bucket named `data`. It ends when this is dropped.
pub struct S3 {
    server: Child,
    host: String,
    folder: TempDir,
}

impl S3 {
    pub fn start() -> Self {
        let host =
            std::env::var("FIRESTEEL_E2E_HOST").expect("FIRESTEEL_E2E_HOST should be this host's address for pods");
        let folder = tempfile::tempdir().unwrap();
        let identity = json!({"name": "test", "credentials": [{"accessKey": "test-key", "secretKey": "test-secret"}], "actions": ["Admin"]});
        fs::write(folder.path().join("s3.json"), json!({"identities": [identity]}).to_string()).unwrap();
        let server = Command::new("weed")
            .args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"])
            .args(["-master.volumeSizeLimitMB=256", "-volume.max=32"])
            .args(["-s3", "-s3.config=s3.json", &format!("-s3.ip.bind={host}"), &format!("-s3.port={PORT}")])
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .expect("weed should be on PATH");
        let s3 = Self { server, host, folder };
        wait_for("the S3 server", || TcpStream::connect((s3.host.as_str(), PORT)).ok());
        s3.shell("s3.bucket.create -name data");
        s3
    }

    pub fn address(&self) -> SocketAddr {
        SocketAddr::new(self.host.parse().unwrap(), PORT)
    }

    /// The variables that lead a client here, with static credentials.
    pub fn environment(&self, secret_key: &str) -> [(&'static str, String); 4] {
        [
            ("AWS_ENDPOINT_URL", format!("http://{}:{PORT}", self.host)),
            ("AWS_REGION", "us-east-1".into()),
            ("AWS_ACCESS_KEY_ID", "test-key".into()),
            ("AWS_SECRET_ACCESS_KEY", secret_key.into()),
        ]
    }

    /// Makes another bucket, with one file in it.
    pub fn add_bucket(&self, name: &str, file: &str, text: &str) {
        self.shell(&format!("s3.bucket.create -name {name}"));
        self.put(name, file, text);
    }

    pub fn put(&self, bucket: &str, file: &str, text: &str) {
        let url = format!("http://127.0.0.1:8888/buckets/{bucket}/{file}");
        Tool::new("curl".as_ref(), &["-sSf", "--noproxy", "*", "-T", "-", &url]).reading(text).run();
    }

    /// The names of the files anywhere under a folder of the bucket, as the server itself lists them.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let mut names = Vec::new();
        let mut folders = vec![format!("/buckets/data/{folder}/")];
        while let Some(folder) = folders.pop() {
            for line in self.shell(&format!("fs.ls -a -l {folder}")).lines() {
                match (line.trim_start_matches("> ").chars().next(), line.find("/buckets/").map(|at| &line[at..])) {
                    (Some('d'), Some(path)) => folders.push(format!("'{path}/'")),
                    (Some('-'), Some(path)) => names.extend(path.rsplit('/').next().map(str::to_owned)),
                    _ => {}
                }
            }
        }
        names.sort();
        names
    }

    fn shell(&self, command: &str) -> String {
        Tool::new("weed".as_ref(), &["shell", "-master=127.0.0.1:9333"]).reading(&format!("{command}\n")).run()
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            eprintln!("--- the S3 server's log\n{}", &log[log.ceil_char_boundary(log.len().saturating_sub(3000))..]);
        }
    }
}
