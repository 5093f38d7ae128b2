description: Fault tolerance is set by the old annotation or by the options, never by both.
links: [https://github.com/ray-project/kuberay/pull/2749]
input: {file: ../cluster.yaml}
expect: {admitted: true}
cases:
  - name: annotation-alone
    patch: {metadata: &annotated {annotations: {ray.io/ft-enabled: "true"}}}
  - name: options-alone
    patch: {spec: &options {gcsFaultToleranceOptions: {redisAddress: "redis:6379"}}}
  - name: options-and-empty-annotation
    patch: {metadata: {annotations: {ray.io/ft-enabled: ""}}, spec: *options}
  - name: both
    tags: [regression]
    patch: {metadata: *annotated, spec: *options}
    expect: &denied
      denied: {by: webhook, message: ray.io/ft-enabled and GcsFaultToleranceOptions are both set}
  - name: both-though-the-annotation-is-false
    tags: [regression]
    patch: {metadata: {annotations: {ray.io/ft-enabled: "false"}}, spec: *options}
    expect: *denied
  - name: migration
    description: The annotation must go in the same update that brings the options.
    tags: [regression]
    patch: {metadata: *annotated}
    then:
      - update: {patch: {spec: *options}}
        expect: *denied
      - update: {patch: {metadata: {annotations: null}, spec: *options}}
