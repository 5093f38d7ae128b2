description: RAY_REDIS_ADDRESS in the head's first container needs fault tolerance on.
links: [https://github.com/ray-project/kuberay/pull/2749]
input: {file: ../redis-cluster.yaml}
expect: {admitted: true}
cases:
  - name: alone
    tags: [regression]
    expect: &denied
      denied: {by: webhook, message: fault tolerance is off; set GcsFaultToleranceOptions}
  - name: annotation-false
    tags: [regression]
    patch: {metadata: {annotations: {ray.io/ft-enabled: "false"}}}
    expect: *denied
  - name: annotation-true
    patch: &annotated {metadata: {annotations: {ray.io/ft-enabled: "true"}}}
  - name: annotation-in-capitals
    patch: {metadata: {annotations: {ray.io/ft-enabled: "TRUE"}}}
  - name: options
    patch: {spec: {gcsFaultToleranceOptions: {redisAddress: "redis:6379"}}}
  - name: in-the-second-container
    patch: [{op: add, path: /spec/headGroupSpec/template/spec/containers/0, value: {name: first, image: ray}}]
  - name: annotation-removed-later
    tags: [regression]
    patch: *annotated
    then:
      - update: {patch: {metadata: {annotations: null}}}
        expect: *denied
