description: A healthy ClusterPolicy is handled and Ready, and again after an update.
nodes: {file: nodes.yaml}
input: {file: policy.yaml}
expect:
  within: 1m
  handled: true
  conditions: &ready
    - {type: Ready, status: True, reason: Reconciled}
    - {type: Error, status: False}
then:
  - update: {patch: {spec: {devicePlugin: {env: [&strategy {name: DEVICE_LIST_STRATEGY, value: cdi-cri}]}}}}
    expect:
      within: 1m
      handled: true
      conditions: *ready
      objects:
        - kind: DaemonSet
          metadata: {name: nvidia-device-plugin-daemonset, namespace: gpu-operator}
          spec: {template: {spec: {containers: [{env: [*strategy]}]}}}
  - delete: ClusterPolicy/cluster-policy
    expect: {within: 1m, handled: true}
