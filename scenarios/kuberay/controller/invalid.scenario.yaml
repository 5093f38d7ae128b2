description: An invalid cluster gets an event that says what is wrong, and not even its valid groups get pods.
links: [https://github.com/ray-project/kuberay/pull/2749]
tags: [regression]
input: {file: ../cluster.yaml}
cases:
  - name: empty-head
    patch: {spec: {headGroupSpec: {template: {spec: {containers: []}}}}}
    expect:
      handled: true
      events:
        - {type: Warning, reason: InvalidRayClusterSpec, message: headGroupSpec should have at least one container}
      absent: [{kind: Pod}]
  - name: empty-worker-group
    patch: [{op: replace, path: /spec/workerGroupSpecs/1/template/spec/containers, value: []}]
    expect:
      handled: true
      events: [{type: Warning, reason: InvalidRayClusterSpec, message: gpu should have at least one container}]
      absent: [{kind: Pod}]
  - name: annotation-and-options
    patch:
      metadata: {annotations: {ray.io/ft-enabled: "false"}}
      spec: {gcsFaultToleranceOptions: {redisAddress: "redis:6379"}}
    expect:
      handled: true
      events: [{type: Warning, reason: InvalidRayClusterSpec, message: GcsFaultToleranceOptions are both set}]
      absent: [{kind: Pod}]
      objects: [{kind: RayCluster, status: {observedGeneration: 1}}]
      quiet: 100ms
