description: The operands run on the tainted GPU node, and could run on no other.
nodes: {file: nodes.yaml}
input: {file: policy.yaml}
expect:
  within: 1m
  conditions: [{type: Ready, status: True, reason: Reconciled}]
  placement:
    - {pods: DaemonSet/nvidia-driver-daemonset, fits: [gpu], boundTo: [gpu]}
    - {pods: DaemonSet/nvidia-container-toolkit-daemonset, fits: [gpu], boundTo: [gpu]}
    - {pods: DaemonSet/nvidia-operator-validator, fits: [gpu], boundTo: [gpu]}
    - {pods: DaemonSet/nvidia-device-plugin-daemonset, fits: [gpu], boundTo: [gpu]}
    - {pods: DaemonSet/nvidia-dcgm-exporter, fits: [gpu], boundTo: [gpu]}
    - {pods: DaemonSet/gpu-feature-discovery, fits: [gpu], boundTo: [gpu]}
    - {pods: ClusterPolicy/cluster-policy, boundTo: [gpu], count: 6}
