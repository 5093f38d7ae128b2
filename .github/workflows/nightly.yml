name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup update --no-self-update stable
      - uses: Swatinem/rust-cache@v2
        with: {cache-directories: ~/.cache/kubetrial, cache-on-failure: true}
      - uses: taiki-e/install-action@v2
        with: {tool: 'just,cargo-nextest'}
      - name: Restore the last report, as the baseline
        uses: actions/cache/restore@v4
        with:
          path: target/nightly/report.json
          key: nightly-report-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-report-
      - run: ci/action allow-user-namespaces
      - run: just nightly k3s kind
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: target/nightly/report.json
          key: nightly-report-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: {name: conformance, path: target/nightly}

  upstream-gpu-operator:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      RELEASE: v26.7.0
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup update --no-self-update stable
      - uses: Swatinem/rust-cache@v2
        with: {cache-directories: ~/.cache/kubetrial, cache-on-failure: true}
      - uses: taiki-e/install-action@v2
        with: {tool: just}
      - uses: actions/checkout@v4
        with:
          repository: NVIDIA/gpu-operator
          ref: ${{ env.RELEASE }}
          path: gpu-operator-source
          sparse-checkout: |
            deployments/gpu-operator
            assets
            manifests
          persist-credentials: false
      # Even at a release's tag, the chart in the source tree names a development image.
      - name: Name the release's image
        run: yq -i '.operator.version = strenv(RELEASE)' gpu-operator-source/deployments/gpu-operator/values.yaml
      - run: just upstream-gpu-operator gpu-operator-source
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with: {name: upstream-gpu-operator, path: target/upstream-gpu-operator}
