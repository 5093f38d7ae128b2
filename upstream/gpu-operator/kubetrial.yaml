name: upstream-gpu-operator
description: NVIDIA's own GPU Operator, from its own chart and under its own ServiceAccount.
vars:
  # Absolute paths of the source tree, and of the operator that was built from it.
  source: source-is-not-set
  binary: binary-is-not-set
  # `just upstream-gpu-operator` sets these to `container`, `image` and an image.
  runtime: process
  programKey: command
  program: ${{ binary }}
install:
  - helm:
      chart: ${{ source }}/deployments/gpu-operator
      namespace: gpu-operator
      # Each case brings its own ClusterPolicy, and its nodes have the labels that feature discovery would find.
      values: {clusterPolicy: {deployCR: false}, nfd: {enabled: false}}
  - ${{ runtime }}:
      ${{ programKey }}: ${{ program }}
      runs: Deployment/gpu-operator
      files:
        /opt/gpu-operator: ${{ source }}/assets
        /opt/gpu-operator/manifests: ${{ source }}/manifests
