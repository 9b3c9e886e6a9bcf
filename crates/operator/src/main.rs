//! The Kubernetes controller that runs SparkJobs.
//!
//! One loop (`jobs`) takes a job to its outcome, and another (`drivers`) tidies up after it. Both read the caches that
//! `watches` keeps, and leave their decisions to the pure functions of `plan`, `status` and `release`. Every step can
//! be repeated, so the process may be killed at any point. Only the replica that wins the `election` runs the loops.

mod control;
mod drivers;
mod election;
mod endpoints;
mod health;
mod helm_test;
mod jobs;
mod launch;
mod metrics;
mod notices;
mod plan;
mod release;
mod scope;
mod status;
mod stored_job;
#[cfg(test)]
mod testing;
mod uninstall;
mod watches;
mod zones;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use clap::{Parser, Subcommand};
use firesteel_api::PullPolicy;
use firesteel_api::pod::DefaultImage;
use k8s_openapi::NamespaceResourceScope;
use kube::client::{Body, ClientBuilder};
use kube::runtime::events::{Recorder, Reporter};
use kube::{Api, Client, Config, Resource};
use tokio::signal::unix::{SignalKind, signal};
use tower::util::MapRequestLayer;
use tracing::{Level, info, warn};

use crate::election::Election;
use crate::health::Health;
use crate::metrics::Metrics;
use crate::scope::Scope;
use crate::watches::Caches;

const NAME: &str = "firesteel-operator";
const CONCURRENCY: u16 = 16;

/// Runs a cluster's SparkJobs.
#[derive(Debug, Parser)]
#[command(name = NAME, version, subcommand_negates_reqs = true, disable_help_subcommand = true)]
struct Flags {
    /// The image of jobs that name none
    #[arg(long, value_name = "IMAGE", required = true)]
    default_image: Option<String>,

    /// The image of Python jobs that name none
    #[arg(long, value_name = "IMAGE")]
    default_python_image: Option<String>,

    /// When to pull those images: Always, IfNotPresent or Never
    #[arg(long, value_name = "POLICY", default_value = "IfNotPresent")]
    default_image_pull_policy: PullPolicy,

    /// The ClusterRole that a driver is given, in its own namespace, while its job runs
    #[arg(long, value_name = "NAME", default_value = "firesteel-driver")]
    driver_cluster_role: String,

    /// The node label that holds a node's zone
    #[arg(long, value_name = "KEY", default_value = "topology.kubernetes.io/zone")]
    zone_label: String,

    /// How long after a driver's pod is deleted, with no word that it has ended, the next attempt may start
    #[arg(long, value_name = "SECONDS", default_value_t = plan::DEFAULT_FENCE_DELAY.as_secs())]
    fence_delay_seconds: u64,

    /// A namespace whose jobs to run. May be repeated; without it, every namespace
    #[arg(long = "namespace", value_name = "NAME")]
    namespaces: Vec<String>,

    /// The Lease, in the operator's own namespace, by which the replicas elect a leader
    #[arg(long, value_name = "NAME", default_value = NAME)]
    lease: String,

    /// The address at which to serve the probes and the metrics
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind_address: IpAddr,

    /// The port of /metrics
    #[arg(long, value_name = "PORT", default_value_t = 8080)]
    metrics_port: u16,

    /// The port of /livez and /readyz
    #[arg(long, value_name = "PORT", default_value_t = 8081)]
    probe_port: u16,

    /// How much to log: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,

    #[command(subcommand)]
    hook: Option<Hook>,
}

/// What the chart's hooks run, in place of the controller.
#[derive(Debug, Subcommand)]
enum Hook {
    /// Runs one job to its end, and deletes it
    #[command(hide = true)]
    HelmTest {
        /// A SparkJob, in JSON
        manifest: String,
    },
    /// Removes the drivers' finalizers and the Lease, once the operator is gone
    #[command(hide = true)]
    Uninstall,
}

/// What every reconciliation shares.
struct Context {
    client: Client,
    recorder: Recorder,
    caches: Caches,
    default_image: DefaultImage,
    driver_cluster_role: String,
    fence_delay: Duration,
}

impl Context {
    fn new(client: &Client, flags: &Flags, caches: Caches) -> anyhow::Result<Self> {
        let image = flags.default_image.clone().context("--default-image is required")?;
        Ok(Self {
            client: client.clone(),
            recorder: Recorder::new(client.clone(), Reporter::from(NAME)),
            caches,
            default_image: DefaultImage {
                name: image,
                python: flags.default_python_image.clone(),
                pull_policy: flags.default_image_pull_policy,
            },
            driver_cluster_role: flags.driver_cluster_role.clone(),
            fence_delay: Duration::from_secs(flags.fence_delay_seconds),
        })
    }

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

    let metrics = Arc::new(Metrics::default());
    let client = connect(metrics.clone()).await.context("cannot find a Kubernetes cluster")?;
    match &flags.hook {
        Some(Hook::HelmTest { manifest }) => helm_test::run(client, manifest).await,
        Some(Hook::Uninstall) => uninstall::clean_up(&client, &Scope::covering(&flags.namespaces), &flags.lease).await,
        None => operate(client, &flags, metrics).await,
    }
}

async fn connect(metrics: Arc<Metrics>) -> anyhow::Result<Client> {
    let count = MapRequestLayer::new(move |request: axum::http::Request<Body>| {
        metrics.count_request(request.method(), request.uri().path());
        request
    });
    Ok(ClientBuilder::try_from(Config::infer().await?)?.with_layer(&count).build())
}

async fn operate(client: Client, flags: &Flags, metrics: Arc<Metrics>) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let health = Arc::new(Health::new());
    endpoints::serve(flags.bind_address, flags.probe_port, endpoints::probes(health.clone())).await?;
    endpoints::serve(flags.bind_address, flags.metrics_port, endpoints::metrics(metrics.clone())).await?;

    // A restarted container has the same identity, so it need not wait for its own lease to run out.
    let identity = format!("{}_{}", std::env::var("HOSTNAME").unwrap_or_default(), std::process::id());
    info!(version = env!("CARGO_PKG_VERSION"), identity, "standing by");
    let mut election = Election::new(client.clone(), flags.lease.clone(), identity, &health);
    let result = tokio::select! {
        result = lead_when_elected(&mut election, &client, flags, &metrics) => result,
        _ = terminate.recv() => Ok(()),
        result = tokio::signal::ctrl_c() => result.map_err(Into::into),
    };
    election.resign().await;
    result
}

async fn lead_when_elected(
    election: &mut Election<'_>,
    client: &Client,
    flags: &Flags,
    metrics: &Metrics,
) -> anyhow::Result<()> {
    loop {
        let term = election.win().await;
        info!("leading");
        tokio::select! {
            // A process that was paused must find that its term is over before it does anything else.
            biased;
            () = election.hold(term) => warn!("lost the lease, so standing by"),
            result = control::run(client, flags, metrics) => return result,
        }
        metrics.stand_by();
    }
}
