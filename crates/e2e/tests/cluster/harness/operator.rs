//! Stops and restarts the operator.

use super::chart::NAMESPACE;
use super::tools::{Tool, kubectl};
use super::{Fault, wait_for};

const DEPLOYMENT: &str = "deployment/firesteel-operator";

/// The installed operator, with all of its replicas.
pub struct Operator;

impl Operator {
    /// Returns once no replica runs.
    pub fn stop() -> Fault {
        let replicas = in_its_namespace(&["get", DEPLOYMENT, "-o=jsonpath={.spec.replicas}"]).run();
        scale("0").run();
        let outage = Fault::mended_by(move || scale(&replicas).try_run().and_then(|_| wait_until_ready()));
        let running = || in_its_namespace(&["get", "pods", "-l=pod-template-hash", "-o=name"]).run();
        wait_for("the operator to stop", || running().is_empty().then_some(()));
        outage
    }

    pub fn restart() {
        drop(Self::stop());
    }
}

pub(super) fn wait_until_ready() -> Result<(), String> {
    in_its_namespace(&["rollout", "status", DEPLOYMENT, "--timeout=120s"]).try_run().map(drop)
}

fn scale(replicas: &str) -> Tool {
    in_its_namespace(&["scale", DEPLOYMENT, "--replicas", replicas])
}

fn in_its_namespace(arguments: &[&str]) -> Tool {
    kubectl(&[&["-n", NAMESPACE], arguments].concat())
}
