description: A task reaches the nodes that the platform opens to it, and those that its own pod spec tolerates.
links: [https://github.com/flyteorg/flyte/issues/417]
nodes:
  - {name: general}
  - {name: team, taints: ["team=ml:NoSchedule"]}
  - {name: gpu, taints: ["nvidia.com/gpu:NoSchedule"], capacity: {nvidia.com/gpu: 8}}
  - {name: team-gpu, taints: ["team=ml:NoSchedule", "nvidia.com/gpu:NoSchedule"], capacity: {nvidia.com/gpu: 8}}
  - {name: spot, labels: {capacity: spot}, taints: ["spot:NoSchedule"]}
  - {name: team-spot, labels: {capacity: spot}, taints: ["team=ml:NoSchedule", "spot:NoSchedule"]}
input:
  command: [kubetrial-validators, flyte, "--rules=${{ rules }}"]
  stdin:
    name: train
    primaryContainerName: main
    podSpec:
      containers: [&main {name: main, image: app}]
    platform:
      resourceTolerations: {nvidia.com/gpu: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]}
      interruptibleTolerations: [{key: spot, operator: Exists}]
      interruptibleNodeSelector: {capacity: spot}
cases:
  - name: plain
    expect: {placement: [{fits: [general]}]}
  - name: own-toleration
    tags: [regression]
    input: {stdin: {podSpec: {tolerations: &team [{key: team, value: ml, effect: NoSchedule}]}}}
    expect: {placement: [{fits: [general, team]}]}
  - name: another-teams-toleration
    input: {stdin: {podSpec: {tolerations: [{key: team, value: web}]}}}
    expect: {placement: [{fits: [general]}]}
  - name: gpu-in-a-sidecar
    input:
      stdin: {podSpec: {containers: &gpu [*main, {name: encode, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}}
    expect: {placement: [{fits: [gpu]}]}
  - name: gpu-and-own-toleration
    tags: [regression]
    input: {stdin: {podSpec: {containers: *gpu, tolerations: *team}}}
    expect: {placement: [{fits: [gpu, team-gpu]}]}
  - name: interruptible
    input: {stdin: {interruptible: true}}
    expect: {placement: [{fits: [spot]}]}
  - name: interruptible-and-own-toleration
    tags: [regression]
    input: {stdin: {interruptible: true, podSpec: {tolerations: *team}}}
    expect: {placement: [{fits: [spot, team-spot]}]}
  - name: platform-default
    input: {stdin: {platform: {defaultTolerations: *team}}}
    expect: {placement: [{fits: [general, team]}]}
