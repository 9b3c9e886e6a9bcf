name: Tests that need no cluster

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
    - name: Let Chromium make its sandbox
      run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
    - run: scripts/test
