description: With CDI on, a device list strategy without CDI is an error, and nothing is deployed.
links: [https://github.com/NVIDIA/gpu-operator/pull/3081]
tags: [regression]
input: {file: policy.yaml}
expect:
  handled: true
  conditions:
    - {type: Ready, status: False, reason: Error}
    - type: Error
      status: True
      reason: ReconcileFailed
      message: DEVICE_LIST_STRATEGY in spec.devicePlugin.env must include cdi-annotations or cdi-cri
  absent: [{kind: DaemonSet, metadata: {namespace: gpu-operator}}]
cases:
  - name: volume-mounts
    patch: {spec: {devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: volume-mounts}]}}}
  - name: cdi-on-by-name
    patch: {spec: {cdi: {enabled: true}, devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: envvar}]}}}
  - name: empty
    patch: {spec: {devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY}]}}}
  - name: part-of-an-item
    patch: {spec: {devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: "envvar,no-cdi-cri"}]}}}
  - name: last-entry-wins
    patch:
      spec:
        devicePlugin:
          env: [{name: DEVICE_LIST_STRATEGY, value: cdi-cri}, {name: DEVICE_LIST_STRATEGY, value: envvar}]
