description: One CDI strategy is enough, and none is needed when CDI or the device plugin is off.
input: {file: policy.yaml}
expect:
  handled: true
  conditions: &ready
    - {type: Ready, status: True, reason: Reconciled}
    - {type: Error, status: False, reason: Ready}
cases:
  - name: default
    expect:
      handled: true
      conditions: *ready
      objects:
        - kind: DaemonSet
          metadata: {name: nvidia-device-plugin-daemonset, namespace: gpu-operator}
          spec:
            template: {spec: {containers: [{env: [{name: DEVICE_LIST_STRATEGY, value: "cdi-annotations,cdi-cri"}]}]}}
      quiet: 100ms
  - name: annotations-alone
    patch: {spec: {devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: cdi-annotations}]}}}
  - name: typed-with-spaces
    patch: {spec: {devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: "envvar, cdi-cri , volume-mounts"}]}}}
  - name: last-entry-wins
    patch:
      spec:
        devicePlugin:
          env: [{name: DEVICE_LIST_STRATEGY, value: envvar}, {name: DEVICE_LIST_STRATEGY, value: cdi-cri}]
    expect:
      handled: true
      conditions: *ready
      objects:
        - kind: DaemonSet
          spec: {template: {spec: {containers: [{env: {$exactly: [{name: DEVICE_LIST_STRATEGY, value: cdi-cri}]}}]}}}
  - name: cdi-off
    patch: {spec: {cdi: {enabled: false}, devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: volume-mounts}]}}}
  - name: device-plugin-off
    patch: {spec: {devicePlugin: {enabled: false, env: [{name: DEVICE_LIST_STRATEGY, value: volume-mounts}]}}}
    expect:
      handled: true
      conditions: *ready
      absent: [{kind: DaemonSet, metadata: {namespace: gpu-operator}}]
