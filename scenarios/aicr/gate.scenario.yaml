description: On a cluster where every node is tainted, the gate runs on healthy system nodes only.
links: [https://github.com/NVIDIA/aicr/pull/2992]
tags: [regression]
nodes: {file: nodes.yaml}
input:
  command: [kubetrial-validators, aicr, --scheduling=-, "--rules=${{ rules }}"]
  stdin:
    nodeSelector: {pool: system}
    tolerations: [&critical {key: CriticalAddonsOnly, operator: Exists}]
expect:
  placement:
    - pods: Job/readiness-gate
      fits: [system]
      eviction: [{taint: "node.kubernetes.io/unreachable:NoExecute", after: 300s}]
cases:
  - name: keyed
  - name: keyless
    description: A toleration of everything would let the gate bind to a dead node, and stay there.
    input: {stdin: {tolerations: [*critical, {operator: Exists}]}}
  - name: keyless-no-schedule
    input: {stdin: {tolerations: [*critical, {operator: Exists, effect: NoSchedule}]}}
  - name: keyless-no-execute
    input: {stdin: {tolerations: [*critical, {operator: Exists, effect: NoExecute}]}}
  - name: selector-keeps-it-off-tolerated-nodes
    input: {stdin: {tolerations: [*critical, {key: nvidia.com/gpu, operator: Exists}]}}
  - name: no-toleration
    input: {stdin: {tolerations: []}}
    expect:
      placement: [{unschedulable: true, because: CriticalAddonsOnly}]
