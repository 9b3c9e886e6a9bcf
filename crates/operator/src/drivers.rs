//! Tidies up after a driver and lets its pod go. It is keyed by the pod, since the job may no longer exist.

use std::sync::Arc;

use anyhow::Context as _;
use firesteel_api::names::{Attempt, OUTCOME_FINALIZER};
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef;
use serde_json::json;

use crate::Context;
use crate::release::{self, Release};
use crate::stored_job::StoredJob;

pub async fn reconcile(pod: Arc<Pod>, context: Arc<Context>) -> anyhow::Result<Action> {
    let Some(attempt) = Attempt::from_labels(&pod.metadata).filter(|_| release::is_held(&pod)) else {
        return Ok(Action::await_change());
    };
    let namespace = &attempt.namespace;

    let cached = context.caches.jobs.get(&ObjectRef::new(&attempt.job).within(namespace));
    let mut decision = release::decide(&pod, &attempt, cached.as_deref());
    if decision == Release::Now {
        // The cache may merely lack the job.
        let job = context.api::<StoredJob>(namespace).get_opt(&attempt.job).await?;
        decision = release::decide(&pod, &attempt, job.as_ref());
    }

    let mut patch = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [OUTCOME_FINALIZER]}});
    match decision {
        Release::NotYet => return Ok(Action::await_change()),
        Release::Now => {}
        Release::AfterDeleting => {
            let pods = context.api::<Pod>(namespace);
            pods.delete_opt(&pod.name_any(), &DeleteParams::default()).await.context("cannot delete the driver")?;
            return Ok(Action::await_change());
        }
        Release::AfterTidying { stop_sidecars } => {
            tidy(&context, &attempt).await.context("cannot delete what the driver left")?;
            if stop_sidecars {
                // A deadline that has passed is the one way to stop a pod's containers and keep their logs.
                patch["spec"] = json!({"activeDeadlineSeconds": 1});
            }
        }
    }
    match context.api::<Pod>(namespace).patch(&pod.name_any(), &PatchParams::default(), &Patch::Strategic(patch)).await
    {
        Ok(_) => Ok(Action::await_change()),
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(Action::await_change()),
        Err(error) => Err(error).context("cannot remove the driver's finalizer"),
    }
}

/// A driver deletes its executors and its Secret itself, unless it is killed.
async fn tidy(context: &Context, attempt: &Attempt) -> kube::Result<()> {
    let params = DeleteParams::default().grace_period(1);
    let executors = ListParams::default().labels(&attempt.executor_selector());
    context.api::<Pod>(&attempt.namespace).delete_collection(&params, &executors).await?;
    context.api::<Secret>(&attempt.namespace).delete_opt(&attempt.secret_name(), &params).await?;
    revoke_rights(context, attempt).await
}

pub async fn revoke_rights(context: &Context, attempt: &Attempt) -> kube::Result<()> {
    let bindings = context.api::<RoleBinding>(&attempt.namespace);
    bindings.delete_opt(&attempt.driver_name(), &DeleteParams::default()).await.map(drop)
}
