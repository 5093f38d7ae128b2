description: A trial holds at most 128 variables, the template's and the parameters' together.
links: [https://github.com/kubeflow/trainer/issues/4285]
input: {file: ../full-job.yaml}
cases:
  - name: exactly-128
    expect:
      handled: true
      objects:
        - {kind: TrainJob, spec: {trainer: {env: [{name: V126}, {name: KUBEFLOW_TRAINER_OPT_batch}]}}}
  - name: one-more-variable
    tags: [regression]
    patch: [{op: add, path: /spec/trainJobTemplate/spec/trainer/env/-, value: {name: V127}}]
    expect: &too-many
      denied: {by: cel, field: spec, message: at most 128}
  - name: one-more-parameter
    tags: [regression]
    patch: [{op: add, path: /spec/parameters/-, value: {name: seed, searchSpace: {categorical: {choices: ["1"]}}}}]
    expect: *too-many
