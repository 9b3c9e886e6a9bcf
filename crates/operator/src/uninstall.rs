//! Runs once the operator is gone, and removes what would otherwise wait for it: finalizers and the Lease.

use anyhow::Context as _;
use firesteel_api::names::{OUTCOME_FINALIZER, ROLE_LABEL, Role};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::core::PartialObjectMeta;
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tracing::info;

use crate::CONCURRENCY;
use crate::scope::Scope;

const PAGE_SIZE: u32 = 500;

pub async fn clean_up(client: &Client, scopes: &[Scope], lease: &str) -> anyhow::Result<()> {
    for scope in scopes {
        release_drivers(client, scope).await.with_context(|| format!("cannot release the drivers in {scope}"))?;
    }
    // A leader that is being uninstalled may lose its rights before it can free the Lease.
    let leases = Api::<Lease>::default_namespaced(client.clone());
    leases.delete_opt(lease, &DeleteParams::default()).await.context("cannot delete the lease")?;
    Ok(())
}

async fn release_drivers(client: &Client, scope: &Scope) -> kube::Result<()> {
    let mut params = ListParams::default().labels(&format!("{ROLE_LABEL}={}", Role::Driver)).limit(PAGE_SIZE);
    loop {
        let page = scope.api::<Pod>(client).list_metadata(&params).await?;
        let held = page.items.iter().filter(|pod| pod.finalizers().iter().any(|name| name == OUTCOME_FINALIZER));
        let releases = stream::iter(held).map(|pod| release(client, pod));
        releases.buffer_unordered(CONCURRENCY.into()).try_collect::<()>().await?;

        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}

async fn release(client: &Client, pod: &PartialObjectMeta<Pod>) -> kube::Result<()> {
    let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
    let patch = Patch::Strategic(json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [OUTCOME_FINALIZER]}}));
    match Api::<Pod>::namespaced(client.clone(), &namespace).patch(&name, &PatchParams::default(), &patch).await {
        Ok(_) => info!("released pod {namespace}/{name}"),
        Err(kube::Error::Api(status)) if status.is_not_found() => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
