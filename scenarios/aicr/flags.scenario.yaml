description: The two flags place the gate just as the scheduling file does.
links: [https://github.com/NVIDIA/aicr/pull/2992]
nodes: {file: nodes.yaml}
input: {env: {VALIDATOR_RULES: "${{ rules }}"}}
cases:
  - name: key-and-value
    tags: [regression]
    input: {command: [kubetrial-validators, aicr, "--system-node-toleration=CriticalAddonsOnly=true:NoSchedule"]}
    expect: {placement: [{fits: [system]}]}
  - name: wrong-value
    input: {command: [kubetrial-validators, aicr, "--system-node-toleration=CriticalAddonsOnly=false:NoSchedule"]}
    expect: {placement: [{fits: [], unschedulable: true}]}
  - name: repeated
    tags: [regression]
    input:
      command:
        - kubetrial-validators
        - aicr
        - --system-node-toleration=CriticalAddonsOnly:NoSchedule
        - --system-node-toleration=nvidia.com/gpu:NoSchedule
    expect: {placement: [{fits: [system, gpu]}]}
  - name: selector
    tags: [regression]
    input:
      command:
        - kubetrial-validators
        - aicr
        - --system-node-selector=kubernetes.io/hostname=system-1
        - --system-node-toleration=CriticalAddonsOnly:NoSchedule
    expect: {placement: [{fits: [system-1]}]}
  - name: star-is-dropped
    tags: [regression]
    input: {command: [kubetrial-validators, aicr, "--system-node-toleration=*"]}
    expect: {placement: [{fits: [], unschedulable: true}]}
