# shellcheck shell=bash
# Sourced by the scripts that compile. A target folder outside the checkout lets a fresh clone reuse earlier builds.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/firesteel/target}
