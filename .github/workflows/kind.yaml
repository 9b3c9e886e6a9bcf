name: Cluster tests on kind

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    # A login shell has micromamba's environment on its PATH.
    shell: bash -leo pipefail {0}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: helm/kind-action@v1
      with:
        version: v0.30.0
        install_only: true
    - uses: mamba-org/setup-micromamba@v2
      with:
        environment-name: tools
        create-args: -c conda-forge kubernetes-client=1.34 kubernetes-helm seaweedfs
    - name: Install Rust
      run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
    - name: Run the tests
      run: scripts/kind-e2e test
    - name: Collect the nodes' logs
      if: failure()
      run: kind export logs --name firesteel "$RUNNER_TEMP/kind-logs"
    - uses: actions/upload-artifact@v5
      if: failure()
      with:
        name: kind-logs
        path: ${{ runner.temp }}/kind-logs
