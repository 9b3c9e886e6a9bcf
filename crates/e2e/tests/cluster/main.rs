//! Tests that drive a live cluster with `kubectl` and `helm`, as a user would. `scripts/e2e` runs them.
//!
//! They use only the kubeconfig that `FIRESTEEL_E2E_KUBECONFIG` names, and replace the Firesteel release there. The
//! cluster needs `node-1` and `node-2` in one zone and `node-3` in another, each with the images of
//! `scripts/build-image` and with this host's `/tmp`.

mod harness;

mod chart;
mod data_locations;
mod deletion;
mod executor_loss;
mod larger_than_memory;
mod locality;
mod object_store;
mod task_panic;
mod wordcount;
