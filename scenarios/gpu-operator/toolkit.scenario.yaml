description: Devices as volume mounts, with CDI on, is worth a warning. It is not an error.
links: [https://github.com/NVIDIA/gpu-operator/pull/3081]
input: {file: policy.yaml}
expect:
  handled: true
  conditions: [{type: Ready, status: True}]
  absent: [{kind: Event, metadata: {namespace: default}, reason: ConflictingDeviceConfig}]
cases:
  - name: with-cdi
    tags: [regression]
    patch: {spec: {toolkit: &mounts {env: [{name: ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS, value: "true"}]}}}
    expect: &warned
      handled: true
      conditions: [{type: Ready, status: True}]
      events:
        - {type: Warning, reason: ConflictingDeviceConfig, message: ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS}
  - name: without-cdi
    patch: {spec: {toolkit: *mounts, cdi: {enabled: false}}}
  - name: set-to-false
    patch: {spec: {toolkit: {env: [{name: ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS, value: "false"}]}}}
  - name: added-later
    tags: [regression]
    then:
      - update: {patch: {spec: {toolkit: *mounts}}}
        expect: *warned
