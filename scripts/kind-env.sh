# shellcheck shell=bash
# Sourced by the kind scripts: the names by which they find the cluster.
export CLUSTER=firesteel NETWORK=firesteel-kind
export STATE=${XDG_STATE_HOME:-$HOME/.local/state}/firesteel/kind

die() { echo "${0##*/}: $*" >&2; exit 1; }
