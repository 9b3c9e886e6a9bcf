//! `firesteel submit`: applies a manifest, and stays until its job has ended.

mod apply;
mod follow;
mod output;
mod transcript;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use firesteel_api::status::SparkJobStatus;
use firesteel_api::{SparkJob, manifest};
use kube::api::{ApiResource, DynamicObject};
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config, ResourceExt};

pub use self::apply::objects;

const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Arguments {
    /// The manifest, or - for standard input. Other objects in it are applied first.
    #[arg(value_name = "JOB.yaml")]
    manifest: PathBuf,
    /// The namespace for objects that name none, in place of the context's.
    #[arg(short, long)]
    namespace: Option<String>,
    /// The kubeconfig's context, in place of its current one.
    #[arg(long)]
    context: Option<String>,
    /// If a job of this name has ended, delete it and run it again.
    #[arg(long)]
    replace: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let path = arguments.manifest.display();
    let text = match arguments.manifest.to_str() {
        Some("-") => std::io::read_to_string(std::io::stdin()),
        _ => std::fs::read_to_string(&arguments.manifest),
    };
    let text = text.with_context(|| format!("cannot read {path}"))?;
    manifest::parse(&text).with_context(|| format!("{path} is not a valid SparkJob"))?;
    let objects = objects(&text, arguments.namespace.as_deref())?;
    to_cluster(configure(arguments), objects, Mode { replace: arguments.replace, follow: true })
}

#[derive(Clone, Copy)]
pub struct Mode {
    /// Whether an ended job of the same name is deleted.
    pub replace: bool,
    /// Whether to stay until the job has ended.
    pub follow: bool,
}

/// Applies a manifest's objects. A job that is followed and fails is an error.
pub fn to_cluster(
    config: impl Future<Output = Result<Config>>,
    objects: Vec<apply::Object>,
    mode: Mode,
) -> Result<ExitCode> {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let config = config.await?;
        let server = config.cluster_url.to_string();
        let client = Client::try_from(config).with_context(|| format!("cannot use the credentials for {server}"))?;
        let job = apply::all(&client, objects, mode.replace).await.map_err(|error| {
            let is_far = matches!(error.downcast_ref(), Some(kube::Error::Service(_) | kube::Error::HyperError(_)));
            if is_far { error.context(format!("cannot reach the cluster at {server}")) } else { error }
        })?;
        if !mode.follow {
            return Ok(ExitCode::SUCCESS);
        }
        let name = job.name_any();
        let namespace = job.namespace().unwrap_or_default();
        tokio::select! {
            outcome = follow::to_the_end(&client, &job) => outcome.map(|()| ExitCode::SUCCESS),
            _ = tokio::signal::ctrl_c() => {
                eprintln!("the job goes on; to stop it: kubectl delete -n {namespace} sparkjob/{name}");
                Ok(ExitCode::from(INTERRUPTED))
            }
        }
    })
}

async fn configure(arguments: &Arguments) -> Result<Config> {
    let mut config = match &arguments.context {
        None => Config::infer().await.context("cannot find a cluster; set KUBECONFIG")?,
        Some(name) => {
            let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
            Config::from_kubeconfig(&options).await.with_context(|| format!("cannot use the context {name}"))?
        }
    };
    config.default_namespace = arguments.namespace.clone().unwrap_or(config.default_namespace);
    Ok(config)
}

/// Jobs are read loosely, so that one with fields from a later release can still be followed.
fn jobs(client: &Client, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<SparkJob>(&()))
}

/// With its conditions alone, since a later operator may put values in the rest that this release cannot read.
fn status_of(job: &DynamicObject) -> Option<SparkJobStatus> {
    let conditions = serde_json::from_value(job.data.get("status")?["conditions"].clone()).ok()?;
    Some(SparkJobStatus { conditions, ..SparkJobStatus::default() })
}

/// The name of the latest driver's pod.
fn driver_of(job: &DynamicObject) -> Option<String> {
    job.data["status"]["driver"]["podName"].as_str().map(str::to_owned)
}

/// The API server's own words, or else the fault with its causes.
fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!(status.message),
        other => other.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_later_operators_status_is_read() {
        let done = json!({"type": "Complete", "status": "True", "reason": "Succeeded", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status = json!({"conditions": [done], "driver": {"podName": "pod", "stop": {"reason": "Unheard"}}});
        let job = serde_json::from_value(json!({"metadata": {}, "status": status})).unwrap();
        assert!(status_of(&job).unwrap().is_finished());
        assert_eq!(driver_of(&job).unwrap(), "pod");
    }

    #[test]
    fn a_status_without_readable_conditions_is_no_sign_of_an_operator() {
        for status in [json!({}), json!({"conditions": [7]})] {
            let job = serde_json::from_value(json!({"metadata": {}, "status": status})).unwrap();
            assert!(status_of(&job).is_none());
        }
    }
}
