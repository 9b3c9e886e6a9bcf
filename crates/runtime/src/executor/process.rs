//! Turns this process into an executor, if a backend started it as one.

use std::env;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use firesteel_storage::Scratch;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::{OutputStore, Setup};
use crate::backend::{ADDRESS_ENV, Assignment, CREDENTIALS_ENV, EXECUTOR_ENV, NODE_ENV};
use crate::protocol::Hello;
use crate::transport::{self, Credentials, Peers};
use crate::{shipping, signals};

/// Returns at once in a driver. In an executor it serves tasks and then ends the process.
pub fn serve_if_executor() {
    if env::var_os(EXECUTOR_ENV).is_none() {
        return;
    }
    // Several threads get here when a test harness is the program. The first serves, and the others wait for good.
    static SERVING: Mutex<()> = Mutex::new(());
    let _serving = SERVING.lock();
    // On a thread of its own, since the caller may be inside a runtime already.
    let outcome = std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.map_err(|error| error.to_string())?;
        let outcome = runtime.block_on(async {
            let terminated = signals::termination().map_err(|error| error.to_string())?;
            let leave = CancellationToken::new();
            let mut serving = tokio::spawn(serve(leave.clone()));
            let (served, code) = tokio::select! {
                served = &mut serving => (served, 0),
                code = terminated => {
                    if code != signals::TERMINATED {
                        return Ok(code);
                    }
                    leave.cancel();
                    (serving.await, code)
                }
            };
            served.map_err(|error| error.to_string())?.map(|()| code)
        });
        runtime.shutdown_timeout(std::time::Duration::from_secs(2));
        outcome
    });
    std::process::exit(match outcome.join() {
        Ok(Ok(code)) => code,
        Ok(Err(message)) => {
            eprintln!("executor stopped: {message}");
            1
        }
        Err(_) => 1,
    })
}

pub fn from_json<T: DeserializeOwned>(variable: &str) -> Result<T, String> {
    // The parser's message is left out, because it could quote a key.
    let value = env::var(variable).ok().and_then(|text| serde_json::from_str(&text).ok());
    value.ok_or_else(|| format!("{variable} was not set by a driver that runs this binary"))
}

async fn serve(leave: CancellationToken) -> Result<(), String> {
    Credentials::install_provider();
    let assignment: Assignment = from_json(EXECUTOR_ENV)?;
    let scratch = assignment.scratch.map(Scratch::adopt);
    let credentials: Credentials = from_json(CREDENTIALS_ENV)?;
    let own_ip: IpAddr = match env::var(ADDRESS_ENV) {
        Ok(text) => text.parse().map_err(|_| format!("{ADDRESS_ENV} is {text:?}, which is not an IP address"))?,
        Err(_) => Ipv4Addr::LOCALHOST.into(),
    };
    let store = Arc::<OutputStore>::default();
    let hello = Hello {
        executor: assignment.executor,
        name: assignment.name,
        node: env::var(NODE_ENV).as_deref().unwrap_or("localhost").into(),
        address: Some(transport::serve_blocks(own_ip, &credentials, assignment.executor, Arc::clone(&store))?),
    };
    let build = shipping::build_id()?;
    let joining = leave.run_until_cancelled(transport::attach(assignment.driver, &credentials, &build));
    let Some(link) = joining.await.transpose()? else { return Ok(()) };
    super::serve(link, Setup { hello, store, peers: Some(Peers::new(credentials)), scratch, leave }).await
}
