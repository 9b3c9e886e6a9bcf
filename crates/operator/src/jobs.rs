//! Takes a job to its outcome: looks at its driver, launches it if need be, and stores the status.

use std::sync::Arc;

use anyhow::Context as _;
use firesteel_api::children::zones_config_map;
use firesteel_api::names::{Attempt, ZONES_CONFIG_MAP};
use firesteel_api::protocol::ZONES_KEY;
use firesteel_api::status::SparkJobStatus;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use k8s_openapi::api::rbac::v1::RoleBinding;
use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef;
use serde_json::json;
use tracing::{info, warn};

use crate::launch::launch;
use crate::plan::{self, Standing, Step};
use crate::stored_job::StoredJob;
use crate::{Context, NAME, notices, status};

pub async fn reconcile(job: Arc<StoredJob>, context: Arc<Context>) -> anyhow::Result<Action> {
    let old = job.status().context("cannot read the job's status")?;
    let Some(attempt) = job.attempt().filter(|_| !old.is_finished() && job.metadata.deletion_timestamp.is_none())
    else {
        return Ok(Action::await_change());
    };

    // Zones only guide placement, so a failure to publish them holds nothing up.
    let published = publish_zones(&context, &attempt.namespace).await;
    let Some(standing) = advance(&context, &job, &old, &attempt).await? else { return Ok(Action::await_change()) };
    let new = status::next(&old, &standing, &attempt, job.metadata.generation, Timestamp::now());
    if new.is_finished() {
        revoke_rights(&context, &attempt).await;
    }
    if new != old {
        store(&context, &job, &attempt, &old, &new).await.context("cannot store the job's status")?;
    }
    published.context("cannot publish the nodes' zones")?;
    Ok(standing.look_again.map_or_else(Action::await_change, Action::requeue))
}

/// Where the job stands, after launching it if it is new. `None` if the cached job is out of date, in which case the
/// watch is about to bring a later one.
async fn advance(
    context: &Context,
    job: &StoredJob,
    status: &SparkJobStatus,
    attempt: &Attempt,
) -> kube::Result<Option<Standing>> {
    let (namespace, name) = (&attempt.namespace, attempt.driver_name());
    let standing = |pod: &Pod| plan::is_driver_of(pod, attempt).then(|| plan::of_driver(pod, Timestamp::now()));
    if let Some(standing) =
        context.caches.drivers.get(&ObjectRef::new(&name).within(namespace)).and_then(|p| standing(&p))
    {
        return Ok(Some(standing));
    }
    if let Some(standing) = context.api::<Pod>(namespace).get_opt(&name).await?.as_ref().and_then(standing) {
        return Ok(Some(standing));
    }
    // A driver pod can go only after its job's outcome is stored, so a job that is unchanged since then has none.
    let latest = context.api::<StoredJob>(namespace).get_metadata_opt(&attempt.job).await?;
    if latest.is_none_or(|latest| latest.metadata.resource_version != job.metadata.resource_version) {
        return Ok(None);
    }

    Ok(Some(match plan::without_driver(&job.spec, status, attempt, &context.default_image) {
        Step::Record(standing) => standing,
        Step::Launch(pods) => match launch(context, attempt, &pods).await {
            Ok(pod) => plan::of_driver(&pod, Timestamp::now()),
            Err((what, refusal)) => plan::of_refusal(what, &refusal, status, Timestamp::now()),
        },
    }))
}

async fn publish_zones(context: &Context, namespace: &str) -> kube::Result<()> {
    let Some(known) = context.caches.zones() else { return Ok(()) };
    let published = context.caches.zone_maps.get(&ObjectRef::new(ZONES_CONFIG_MAP).within(namespace));
    if published.as_ref().and_then(|map| map.data.as_ref()?.get(ZONES_KEY)) != Some(&known.encoded) {
        let map = Patch::Apply(zones_config_map(namespace, &known.zones));
        context.api::<ConfigMap>(namespace).patch(ZONES_CONFIG_MAP, &PatchParams::apply(NAME).force(), &map).await?;
    }
    Ok(())
}

/// This comes before the outcome is stored, since a finished job is never looked at again.
async fn revoke_rights(context: &Context, attempt: &Attempt) {
    let bindings = context.api::<RoleBinding>(&attempt.namespace);
    if let Err(error) = bindings.delete_opt(&attempt.driver_name(), &DeleteParams::default()).await {
        warn!("the driver's role binding stays until the job is deleted: {error}");
    }
}

/// The write applies only to the version of the job that was read, so no outcome is ever overwritten and no Event is
/// repeated.
async fn store(
    context: &Context,
    job: &StoredJob,
    attempt: &Attempt,
    old: &SparkJobStatus,
    new: &SparkJobStatus,
) -> kube::Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": job.metadata.resource_version}, "status": new}));
    let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
    match context.api::<StoredJob>(&attempt.namespace).patch_status(&attempt.job, &params, &patch).await {
        Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => return Ok(()),
        result => result?,
    };
    for event in notices::between(old, new) {
        info!("{}", event.reason);
        if let Err(error) = context.recorder.publish(&event, &job.object_ref(&())).await {
            warn!("cannot publish an Event: {error}");
        }
    }
    Ok(())
}
