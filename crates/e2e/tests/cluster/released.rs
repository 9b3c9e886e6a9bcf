//! The API server still takes the manifests that earlier releases took.

use crate::harness::Namespace;

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn the_manifests_of_release_0_1_are_accepted() {
    let namespace = Namespace::create("released");

    let accepted = namespace.kubectl(&["apply", "--dry-run=server", "-f", "crates/compat/release-0.1/manifests"]).run();

    assert_eq!(accepted.matches("created (server dry run)").count(), 8, "{accepted}");
}
