description: With nothing set, the Job has a deadline and no placement field, so it keeps off broken nodes.
links: [https://github.com/NVIDIA/aicr/pull/2992]
tags: [regression]
nodes:
  - {name: healthy}
  - {name: broken, state: NotReady}
  - {name: cordoned, state: Cordoned}
input: {command: [kubetrial-validators, aicr, "--rules=${{ rules }}"]}
expect:
  objects:
    - kind: Job
      spec: {activeDeadlineSeconds: 5580, template: {spec: {nodeSelector: null, tolerations: null, affinity: null}}}
  placement: [{fits: [healthy]}]
