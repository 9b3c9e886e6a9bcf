//! Tests that drive a live cluster with `kubectl` and `helm`, as a user would. `scripts/e2e` runs them.
//!
//! They use only the kubeconfig that `FIRESTEEL_E2E_KUBECONFIG` names, and replace the Firesteel release there. The
//! cluster needs `node-1` and `node-2` in one zone and `node-3` in another, each with the images of
//! `scripts/build-image` and with this host's `/tmp`.
//!
//! A test that disturbs a node, the operator or the API server, or that asks for whole cores, has a name that starts with
//! `exclusive_`, and runs alone.

mod harness;

mod api_outage;
mod chart;
mod data_locations;
mod deletion;
mod driver_loss;
mod elasticity;
mod executor_loss;
mod larger_than_memory;
mod lifecycle;
mod limits;
mod locality;
mod monitoring;
mod nightly_pipeline;
mod node_loss;
mod object_store;
mod operator_loss;
mod python;
mod released;
mod results;
mod sql;
mod submit;
mod task_panic;
mod wordcount;
