//! Installs the Helm chart, once for all tests.

use std::sync::OnceLock;

use super::tools::{helm, kubectl};

/// Where the operator runs.
pub const NAMESPACE: &str = "firesteel";

/// Returns when the operator is ready, or says why it never was.
pub fn install_once() -> &'static Result<(), String> {
    static OUTCOME: OnceLock<Result<(), String>> = OnceLock::new();
    OUTCOME.get_or_init(install)
}

fn install() -> Result<(), String> {
    // A new image keeps the old one's tag, so an upgrade would leave an earlier run's operator in place.
    // Helm's own wait can end, even with an error, while the deployment is still going, so kubectl removes that first.
    kubectl(&["delete", "deployment", "--all", "-n", NAMESPACE, "--cascade=foreground", "--timeout=120s"]).try_run()?;
    helm(&["uninstall", "firesteel", "-n", NAMESPACE, "--ignore-not-found"]).try_run()?;
    helm(&[
        "install",
        "firesteel",
        "charts/firesteel",
        "-n",
        NAMESPACE,
        "--create-namespace",
        "--set",
        "image.repository=localhost/firesteel",
        "--set",
        "image.tag=dev",
        "--set",
        "fenceDelaySeconds=5",
        // No test breaks this node, so a job's status stays fresh through every fault.
        "--set",
        r"nodeSelector.kubernetes\.io/hostname=node-3",
    ])
    .try_run()?;
    kubectl(&["wait", "-n", NAMESPACE, "--for=condition=Available", "deployment", "--all", "--timeout=120s"])
        .try_run()?;
    Ok(())
}
