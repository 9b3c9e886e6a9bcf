//! Copies drivers' logs to standard output. A broken stream is taken up where it stopped.

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::AsyncBufReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::LogParams;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

const CONTAINER: &str = "driver";
const RETRY_DELAY: Duration = Duration::from_millis(300);
/// How long an ended driver's log may stay silent. Its node may be gone.
const SILENCE: Duration = Duration::from_secs(15);

pub struct Output {
    pods: Api<Pod>,
    current: Option<Copying>,
}

struct Copying {
    pod: String,
    task: JoinHandle<io::Result<()>>,
    /// The time of the last line.
    place: watch::Receiver<String>,
}

impl Output {
    pub fn new(pods: Api<Pod>) -> Self {
        Self { pods, current: None }
    }

    /// Turns to this driver, once the one before it has been read.
    pub async fn follow(&mut self, pod: &str) -> Result<()> {
        if self.current.as_ref().is_none_or(|current| current.pod != pod) {
            self.finish().await?;
            let (mark, place) = watch::channel(String::new());
            self.current =
                Some(Copying { pod: pod.into(), task: tokio::spawn(copy(self.pods.clone(), pod.into(), mark)), place });
        }
        Ok(())
    }

    /// Waits for the rest of the log. It is an error if some of it could not be written.
    pub async fn finish(&mut self) -> Result<()> {
        let Some(Copying { pod, task, mut place }) = self.current.take() else { return Ok(()) };
        while let Ok(change) = timeout(SILENCE, place.changed()).await {
            if change.is_err() {
                let failure = || format!("cannot write the driver's output, which `kubectl logs {pod}` still has");
                return task.await?.with_context(failure);
            }
        }
        task.abort();
        eprintln!("the end of {pod}'s output could not be read");
        Ok(())
    }
}

enum Copied {
    All,
    Part,
    Unwritten(io::Error),
}

async fn copy(pods: Api<Pod>, name: String, mark: watch::Sender<String>) -> io::Result<()> {
    loop {
        match copy_more(&pods, &name, &mark).await {
            Ok(Copied::All) => return Ok(()),
            // A reader that has gone, such as `head`, wants no more.
            Ok(Copied::Unwritten(error)) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            Ok(Copied::Unwritten(error)) => return Err(error),
            Err(kube::Error::Api(status)) if status.code == 403 => {
                eprintln!("the driver's output cannot be read: {}", status.message);
                return Ok(());
            }
            Ok(Copied::Part) | Err(_) => sleep(RETRY_DELAY).await,
        }
    }
}

async fn copy_more(pods: &Api<Pod>, name: &str, mark: &watch::Sender<String>) -> kube::Result<Copied> {
    let Some(pod) = pods.get_opt(name).await? else { return Ok(Copied::All) };
    let status = pod.status.unwrap_or_default();
    let container = status.container_statuses.into_iter().flatten().find(|container| container.name == CONTAINER);
    let state = container.and_then(|container| container.state).unwrap_or_default();
    if state.running.is_none() && state.terminated.is_none() {
        let never_runs = status.phase.as_deref() == Some("Failed") || pod.metadata.deletion_timestamp.is_some();
        return Ok(if never_runs { Copied::All } else { Copied::Part });
    }
    let seen = mark.borrow().clone();
    let options = LogParams {
        container: Some(CONTAINER.into()),
        follow: true,
        timestamps: true,
        since_time: seen.parse().ok(),
        ..LogParams::default()
    };
    let (mut log, mut line, mut is_new) =
        (Box::pin(pods.log_stream(name, &options).await?), Vec::new(), seen.is_empty());
    while log.read_until(b'\n', &mut line).await.map_err(kube::Error::ReadEvents)? > 0 {
        // The kubelet's own complaints have no time. Times have a fixed width, so they compare as text.
        let stamp = line.iter().position(|&byte| byte == b' ').filter(|_| line[0].is_ascii_digit());
        if let Some(end) = stamp.filter(|_| line.ends_with(b"\n") || state.terminated.is_some()) {
            let time = String::from_utf8_lossy(&line[..end]);
            is_new |= *time > *seen;
            if is_new && let Err(error) = io::stdout().write_all(&line[end + 1..]) {
                return Ok(Copied::Unwritten(error));
            }
            mark.send_modify(|latest| *latest = time.into_owned().max(std::mem::take(latest)));
        }
        line.clear();
    }
    Ok(if state.terminated.is_some() { Copied::All } else { Copied::Part })
}
