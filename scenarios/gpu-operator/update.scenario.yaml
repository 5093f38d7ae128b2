description: A bad update leaves the running device plugin alone, and a good one clears the error.
links: [https://github.com/NVIDIA/gpu-operator/pull/3081]
input: {file: policy.yaml}
patch: {spec: {cdi: {enabled: false}, devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: envvar}]}}}
expect:
  handled: true
  conditions: [{type: Ready, status: True}]
cases:
  - name: broken-then-corrected
    tags: [regression]
    then:
      - update:
          patch:
            spec: {cdi: {enabled: true}, devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: volume-mounts}]}}
        expect:
          handled: true
          conditions: [{type: Error, status: True, message: volume-mounts}, {type: Ready, status: False}]
          objects: [{kind: DaemonSet, spec: {template: {spec: {containers: [{env: [{value: envvar}]}]}}}}]
      - update: {patch: {spec: {devicePlugin: {env: [{name: DEVICE_LIST_STRATEGY, value: cdi-cri}]}}}}
        expect:
          handled: true
          conditions: [{type: Error, status: False}, {type: Ready, status: True}]
          objects: [{kind: DaemonSet, spec: {template: {spec: {containers: [{env: [{value: cdi-cri}]}]}}}}]
  - name: cdi-turned-on
    tags: [regression]
    then:
      - update: {patch: {spec: {cdi: {enabled: true}}}}
        expect:
          handled: true
          conditions: [{type: Error, status: True, reason: ReconcileFailed}]
  - name: device-plugin-turned-off
    then:
      - update: {patch: {spec: {devicePlugin: {enabled: false}}}}
        expect:
          handled: true
          conditions: [{type: Ready, status: True}]
          absent: [{kind: DaemonSet}]
