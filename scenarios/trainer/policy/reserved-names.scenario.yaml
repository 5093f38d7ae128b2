description: The policy refuses a template variable that starts with KUBEFLOW_TRAINER_OPT_, and no other.
links: [https://github.com/kubeflow/trainer/issues/4285]
input: {file: ../job.yaml}
expect:
  handled: true
  conditions: [{type: Created, status: True}]
cases:
  - name: same-as-a-parameter
    tags: [regression]
    patch: {spec: {trainJobTemplate: {spec: {trainer: {env: [{name: KUBEFLOW_TRAINER_OPT_lr}]}}}}}
    expect: &reserved
      denied: {by: policy, message: reserved prefix KUBEFLOW_TRAINER_OPT_}
  - name: among-others
    tags: [regression]
    patch: {spec: {trainJobTemplate: {spec: {trainer: {env: [{name: A}, {name: KUBEFLOW_TRAINER_OPT_}, {name: B}]}}}}}
    expect: *reserved
  - name: near-misses
    patch:
      spec:
        trainJobTemplate:
          spec:
            trainer:
              env: [{name: KUBEFLOW_TRAINER_OPT}, {name: kubeflow_trainer_opt_lr}, {name: MY_KUBEFLOW_TRAINER_OPT_lr}]
  - name: no-env
    patch: [{op: remove, path: /spec/trainJobTemplate/spec/trainer/env}]
  - name: no-trainer
    patch: [{op: remove, path: /spec/trainJobTemplate/spec/trainer}]
