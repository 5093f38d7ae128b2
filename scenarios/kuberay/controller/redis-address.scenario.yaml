description: A head that is pointed at Redis starts only when fault tolerance is on.
links: [https://github.com/ray-project/kuberay/pull/2749]
input: {file: ../redis-cluster.yaml}
cases:
  - name: annotation
    patch: &annotated {metadata: {annotations: {ray.io/ft-enabled: "True"}}}
    expect: &started
      handled: true
      objects: [{kind: Pod, metadata: {labels: {ray.io/node-type: head}}}]
  - name: corrected-later
    tags: [regression]
    expect:
      handled: true
      events: &invalid [{type: Warning, reason: InvalidRayClusterSpec, message: set GcsFaultToleranceOptions}]
      absent: [{kind: Pod}]
    then:
      - update: {patch: {spec: {gcsFaultToleranceOptions: {redisAddress: "redis:6379"}}}}
        expect: *started
  - name: broken-later
    description: The running head is left alone.
    tags: [regression]
    patch: *annotated
    expect: *started
    then:
      - update: {patch: {metadata: {annotations: null}}}
        expect: {<<: *started, events: *invalid}
