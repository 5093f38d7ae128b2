description: The policy lets a job fill a trial's 128 variables, and no more.
links: [https://github.com/kubeflow/trainer/issues/4285]
input: {file: ../full-job.yaml}
expect:
  denied: {by: policy, message: at most 128}
cases:
  - name: one-more-parameter
    tags: [regression]
    patch: [{op: add, path: /spec/parameters/-, value: {name: decay, searchSpace: {uniform: {min: "0", max: "1"}}}}]
  - name: one-more-variable
    tags: [regression]
    patch: [{op: add, path: /spec/trainJobTemplate/spec/trainer/env/0, value: {name: V000}}]
  - name: exactly-128
    expect:
      handled: true
      conditions: [{type: Created, status: True}]
      objects: [{kind: TrainJob, spec: {trainer: {env: [{name: V001}, {name: KUBEFLOW_TRAINER_OPT_dropout}]}}}]
