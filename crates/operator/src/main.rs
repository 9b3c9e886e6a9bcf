//! The Kubernetes controller that runs SparkJobs.
//!
//! One loop (`jobs`) takes a job to its outcome, and another (`drivers`) tidies up after it. Both read the caches that
//! `watches` keeps, and leave their decisions to the pure functions of `plan`, `status` and `release`. Every step can
//! be repeated, so the process may be killed at any point.

mod drivers;
mod jobs;
mod launch;
mod notices;
mod plan;
mod release;
mod status;
mod stored_job;
#[cfg(test)]
mod testing;
mod watches;
mod zones;

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use clap::Parser;
use firesteel_api::PullPolicy;
use firesteel_api::pod::DefaultImage;
use futures::{StreamExt, TryFutureExt};
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::controller::{self, Action};
use kube::runtime::events::{Recorder, Reporter};
use kube::runtime::reflector::Store;
use kube::{Api, Client, Resource};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{Level, info, warn};

use crate::watches::{Caches, Queue};

const NAME: &str = "firesteel-operator";
const CONCURRENCY: u16 = 16;
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Runs the SparkJobs of every namespace.
#[derive(Debug, Parser)]
#[command(name = NAME, version)]
struct Flags {
    /// The image of jobs that name none
    #[arg(long, value_name = "IMAGE")]
    default_image: String,

    /// When to pull that image: Always, IfNotPresent or Never
    #[arg(long, value_name = "POLICY", default_value = "IfNotPresent")]
    default_image_pull_policy: PullPolicy,

    /// The ClusterRole that a driver is given, in its own namespace, while its job runs
    #[arg(long, value_name = "NAME", default_value = "firesteel-driver")]
    driver_cluster_role: String,

    /// The node label that holds a node's zone
    #[arg(long, value_name = "KEY", default_value = "topology.kubernetes.io/zone")]
    zone_label: String,

    /// How much to log: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

/// What every reconciliation shares.
struct Context {
    client: Client,
    recorder: Recorder,
    caches: Caches,
    default_image: DefaultImage,
    driver_cluster_role: String,
}

impl Context {
    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    tracing_subscriber::fmt().with_max_level(flags.log_level).with_target(false).with_writer(std::io::stderr).init();
    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .map_err(|_| anyhow!("a TLS provider is already installed"))?;

    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        result = operate(flags) => result,
        _ = terminate.recv() => Ok(()),
        result = tokio::signal::ctrl_c() => Ok(result?),
    }
}

async fn operate(flags: Flags) -> anyhow::Result<()> {
    let client = Client::try_default().await.context("cannot find a Kubernetes cluster")?;
    let (caches, queues, mut watches) = watches::start(&client, flags.zone_label);
    let context = Arc::new(Context {
        recorder: Recorder::new(client.clone(), Reporter::from(NAME)),
        client,
        caches,
        default_image: DefaultImage { name: flags.default_image, pull_policy: flags.default_image_pull_policy },
        driver_cluster_role: flags.driver_cluster_role,
    });

    let loops = async {
        context.caches.filled().await?;
        info!(version = env!("CARGO_PKG_VERSION"), "watching SparkJobs in every namespace");
        tokio::join!(
            control(jobs::reconcile, &context, context.caches.jobs.clone(), queues.jobs),
            control(drivers::reconcile, &context, context.caches.drivers.clone(), queues.drivers),
        );
        Ok(())
    };
    tokio::select! {
        result = loops => result,
        ended = watches.join_next() => bail!("a watch ended: {ended:?}"),
    }
}

/// Reconciles each object that `queue` names, never the same one twice at once. The one error policy is to try again.
async fn control<K, F>(
    reconcile: fn(Arc<K>, Arc<Context>) -> F,
    context: &Arc<Context>,
    store: Store<K>,
    queue: Queue<K>,
) where
    K: Resource<DynamicType = ()> + Clone + Debug + 'static,
    F: Future<Output = anyhow::Result<Action>>,
{
    let attempt = |object: Arc<K>, context| {
        let timed = tokio::time::timeout(RECONCILE_TIMEOUT, reconcile(object, context));
        Box::pin(async move {
            Ok::<_, Infallible>(timed.unwrap_or_else(|late| Err(late.into())).await.unwrap_or_else(|error| {
                warn!("will try again: {error:#}");
                Action::requeue(RETRY_DELAY)
            }))
        })
    };
    let config = controller::Config::default().concurrency(CONCURRENCY);
    let queue = queue.map(Ok::<_, Infallible>);
    controller::applier(attempt, |_, never, _| match *never {}, context.clone(), store, queue, config).count().await;
}
