//! The part of the cluster that one set of watches covers.

use std::fmt;

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};

#[derive(Clone, Debug)]
pub enum Scope {
    Cluster,
    Namespace(String),
}

impl Scope {
    /// One scope for each namespace, or the whole cluster if none is named.
    pub fn covering(namespaces: &[String]) -> Vec<Self> {
        let mut namespaces = namespaces.to_vec();
        namespaces.sort();
        namespaces.dedup();
        if namespaces.is_empty() { vec![Self::Cluster] } else { namespaces.into_iter().map(Self::Namespace).collect() }
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, client: &Client) -> Api<K> {
        match self {
            Self::Cluster => Api::all(client.clone()),
            Self::Namespace(namespace) => Api::namespaced(client.clone(), namespace),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("every namespace"),
            Self::Namespace(namespace) => write!(f, "namespace {namespace}"),
        }
    }
}
