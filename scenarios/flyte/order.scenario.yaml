description: The platform's tolerations come first. It matters, as the first match decides when a pod is evicted.
links: [https://github.com/flyteorg/flyte/issues/417]
nodes: [{name: general, capacity: {nvidia.com/gpu: 1}}]
input:
  command: [kubetrial-validators, flyte, "--rules=${{ rules }}"]
  stdin:
    name: train
    primaryContainerName: main
    podSpec:
      containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]
      tolerations: [{key: drain, effect: NoExecute, tolerationSeconds: 600}]
cases:
  - name: own-toleration-alone
    tags: [regression]
    expect:
      placement: [{eviction: [{taint: "drain:NoExecute", after: 600s}]}]
  - name: default-before-own
    input: {stdin: {platform: {defaultTolerations: &default [{key: drain, effect: NoExecute, tolerationSeconds: 60}]}}}
    expect:
      placement: [{eviction: [{taint: "drain:NoExecute", after: 60s}]}]
  - name: resource-before-default
    input:
      stdin:
        platform:
          defaultTolerations: *default
          resourceTolerations: {nvidia.com/gpu: [{key: drain, effect: NoExecute, tolerationSeconds: 10}]}
    expect:
      placement: [{eviction: [{taint: "drain:NoExecute", after: 10s}]}]
