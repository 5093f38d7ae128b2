name: pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup update --no-self-update stable
      - uses: Swatinem/rust-cache@v2
        with: {cache-directories: ~/.cache/kubetrial}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - run: ci/action allow-user-namespaces
      - run: bash .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup update --no-self-update stable
      - uses: Swatinem/rust-cache@v2
      - run: cargo check --workspace --locked

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup update --no-self-update stable
      - uses: ./
        with:
          paths: scenarios/gatekeeper
