description: >-
  With CDI on, a device list strategy without CDI should be an error. The unfixed operator deploys it, so this case fails.
links: [https://github.com/NVIDIA/gpu-operator/pull/3081]
nodes: {file: nodes.yaml}
input: {file: policy.yaml}
patch: {spec: {devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: volume-mounts}]}}}
expect:
  within: 30s
  # No `message`, on purpose: every ClusterPolicy shows this on its way to Ready, and that must not count.
  conditions: [{type: Error, status: True}]
