//! The objects other than pods that a job needs.

use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::ObjectMeta;

use crate::names::{Attempt, DRIVER_SERVICE_ACCOUNT, ZONES_CONFIG_MAP};
use crate::protocol::{Launch, Message, ZONES_KEY, Zones};

pub(crate) const CREDENTIALS_KEY: &str = "credentials";

/// The service account that a namespace's drivers share.
pub fn service_account(namespace: &str) -> ServiceAccount {
    ServiceAccount { metadata: shared(namespace, DRIVER_SERVICE_ACCOUNT), ..ServiceAccount::default() }
}

/// The ConfigMap from which a namespace's drivers learn the zones, since they may not read nodes.
pub fn zones_config_map(namespace: &str, zones: &Zones) -> ConfigMap {
    ConfigMap {
        metadata: shared(namespace, ZONES_CONFIG_MAP),
        data: Some([(ZONES_KEY.into(), zones.encode())].into()),
        ..ConfigMap::default()
    }
}

/// The binding that gives one driver's service account the rights of `cluster_role`, in the job's namespace only.
pub fn role_binding(attempt: &Attempt, account: &str, cluster_role: &str) -> RoleBinding {
    RoleBinding {
        metadata: ObjectMeta {
            name: Some(attempt.driver_name()),
            namespace: Some(attempt.namespace.clone()),
            labels: Some(attempt.labels()),
            owner_references: Some(vec![attempt.owner()]),
            ..ObjectMeta::default()
        },
        role_ref: RoleRef {
            api_group: "rbac.authorization.k8s.io".into(),
            kind: "ClusterRole".into(),
            name: cluster_role.into(),
        },
        subjects: Some(vec![Subject {
            api_group: None,
            kind: "ServiceAccount".into(),
            name: account.into(),
            namespace: Some(attempt.namespace.clone()),
        }]),
    }
}

/// The Secret from which a driver's executors take their credentials.
pub fn credentials_secret(launch: &Launch, driver_uid: &str, credentials: &str) -> Secret {
    Secret {
        metadata: ObjectMeta {
            name: Some(launch.secret.clone()),
            namespace: Some(launch.namespace.clone()),
            labels: Some(launch.secret_labels.clone()),
            owner_references: Some(vec![owned_by_driver(launch, driver_uid)]),
            ..ObjectMeta::default()
        },
        immutable: Some(true),
        string_data: Some([(CREDENTIALS_KEY.into(), credentials.into())].into()),
        ..Secret::default()
    }
}

/// `blockOwnerDeletion` is left out, because setting it takes a right over `pods/finalizers`.
pub(crate) fn owned_by_driver(launch: &Launch, driver_uid: &str) -> OwnerReference {
    OwnerReference {
        api_version: "v1".into(),
        kind: "Pod".into(),
        name: launch.driver_pod.clone(),
        uid: driver_uid.into(),
        controller: Some(true),
        block_owner_deletion: None,
    }
}

fn shared(namespace: &str, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        namespace: Some(namespace.into()),
        labels: Some([("app.kubernetes.io/managed-by".into(), "firesteel-operator".into())].into()),
        ..ObjectMeta::default()
    }
}
