description: The device plugin runs on the labelled GPU nodes whose taints it tolerates.
nodes:
  - {name: cpu}
  - name: gpu
    count: 2
    labels: &gpu {nvidia.com/gpu.deploy.device-plugin: "true"}
    taints: ["nvidia.com/gpu=present:NoSchedule"]
  - {name: research, labels: *gpu, taints: ["team=research:NoSchedule"]}
  - {name: untainted, labels: *gpu}
input: {file: policy.yaml}
cases:
  - name: default-toleration
    expect:
      handled: true
      placement: [{pods: &plugin DaemonSet/nvidia-device-plugin-daemonset, fits: [gpu, untainted]}]
  - name: empty-list-keeps-the-default
    patch: {spec: {daemonsets: {tolerations: []}}}
    expect:
      handled: true
      placement: [{pods: *plugin, fits: [gpu, untainted]}]
  - name: own-list-replaces-the-default
    patch: {spec: {daemonsets: {tolerations: [{key: team, value: research}]}}}
    expect:
      handled: true
      placement: [{pods: *plugin, fits: [research, untainted]}]
  - name: toleration-added-later
    expect:
      handled: true
      placement: [{pods: *plugin, boundTo: [gpu, untainted]}]
    then:
      - update:
          patch:
            spec: {daemonsets: {tolerations: [{key: team, operator: Exists}, {key: nvidia.com/gpu, operator: Exists}]}}
        expect:
          handled: true
          placement: [{pods: *plugin, boundTo: [gpu, research, untainted]}]
  - name: invalid-toleration
    patch: {spec: {daemonsets: {tolerations: [{key: team, operator: Exists, value: research}]}}}
    expect:
      handled: true
      conditions: [{type: Error, status: True, message: value must be empty}]
