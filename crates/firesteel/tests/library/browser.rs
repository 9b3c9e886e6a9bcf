//! Two ways to a page: one plain request, and a headless Chromium that is driven over a pipe.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::harness::wait_until;

/// The status and the body, if the port answers.
pub fn request(method: &str, url: &str, host: Option<&str>) -> Option<(u16, String)> {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let (mut stream, mut reply) = (TcpStream::connect(address).ok()?, String::new());
    write!(stream, "{method} /{path} HTTP/1.0\r\nHost: {}\r\n\r\n", host.unwrap_or(address)).ok()?;
    stream.read_to_string(&mut reply).ok()?;
    Some((reply.get(9..12)?.parse().unwrap(), reply.split_once("\r\n\r\n")?.1.to_owned()))
}

#[track_caller]
pub fn get(url: &str) -> String {
    let (status, body) = request("GET", url, None).unwrap();
    assert_eq!(status, 200, "{url}: {body}");
    body
}

/// The text of each table row of a page, with a `|` between cells.
#[track_caller]
pub fn rows(url: &str) -> Vec<String> {
    let page = get(url).replace("</td><td", "|<td");
    let text = |row: &str| row.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)).collect();
    page.split("<tr")
        .skip(1)
        .filter_map(|row| row.split("</tr>").next().filter(|row| row.contains("<td")))
        .map(text)
        .collect()
}

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    /// Errors that the console showed, such as a broken script or a breach of the page's policy.
    pub complaints: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Self {
        const LAUNCH: &str =
            r#"[ "$(id -u)" != 0 ] || set -- "$@" --no-sandbox; exec chromium "$@" 3<&0 4>&1 </dev/null >&2"#;
        let profile = tempfile::tempdir().unwrap();
        let mut process = Command::new("sh")
            .args([
                "-c",
                LAUNCH,
                "sh",
                "--headless",
                "--remote-debugging-pipe",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
            ])
            .args([
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--no-proxy-server",
            ])
            .args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1400,900"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: Value::Null, complaints: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        browser.call("Log.enable", json!({}));
        browser.call("Runtime.enable", json!({}));
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": params});
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            assert!(self.replies.read_until(0, &mut bytes).unwrap() > 0, "chromium ended, or is not on PATH");
            let mut reply: Value = serde_json::from_slice(&bytes[..bytes.len() - 1]).unwrap();
            if reply["id"] == 1 {
                return reply["result"].take();
            }
            if reply["method"] == "Runtime.exceptionThrown" || reply["params"]["entry"]["level"] == "error" {
                self.complaints.push(reply);
            }
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true}))["result"]["value"].take()
    }

    #[track_caller]
    fn leave(&mut self, script: &str) {
        assert_eq!(self.evaluate(&format!("window.isLeft = true; {script}; true")), true, "{script}");
        wait_until("the page has loaded", || {
            self.evaluate("!window.isLeft && document.readyState == 'complete'") == true
        });
    }

    pub fn open(&mut self, url: &str) {
        self.leave(&format!("location.href = {}", json!(url)));
    }

    /// Follows the first link that has this text in it.
    #[track_caller]
    pub fn click(&mut self, text: &str) {
        let link = format!("[...document.querySelectorAll('a')].find(a => a.textContent.includes({}))", json!(text));
        self.leave(&format!("{link}.dispatchEvent(new MouseEvent('click'))"));
    }

    /// What a person sees in the first element that matches.
    pub fn text(&mut self, selector: &str) -> String {
        let script =
            format!("(found => found?.innerText ?? found?.textContent)(document.querySelector({}))", json!(selector));
        self.evaluate(&script).as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(&format!("the page shows {text:?}"), || self.text("body").contains(text));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends, with all its helpers, when its pipe closes.
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
