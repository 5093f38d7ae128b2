description: The controller names its own variables KUBEFLOW_TRAINER_OPT_*, so a template may not.
links: [https://github.com/kubeflow/trainer/issues/4285]
input: {file: ../job.yaml}
expect: {admitted: true}
cases:
  - name: same-as-a-parameter
    tags: [regression]
    patch: [{op: add, path: &env /spec/trainJobTemplate/spec/trainer/env/-, value: {name: KUBEFLOW_TRAINER_OPT_lr}}]
    expect: &reserved
      denied: {by: cel, field: spec, message: reserved prefix KUBEFLOW_TRAINER_OPT_}
  - name: no-such-parameter
    tags: [regression]
    patch: [{op: add, path: *env, value: {name: KUBEFLOW_TRAINER_OPT_momentum}}]
    expect: *reserved
  - name: prefix-alone
    tags: [regression]
    patch: [{op: add, path: *env, value: {name: KUBEFLOW_TRAINER_OPT_}}]
    expect: *reserved
  - name: almost-the-prefix
    patch: [{op: add, path: *env, value: {name: KUBEFLOW_TRAINER_OPTIMIZER}}]
  - name: lower-case
    patch: [{op: add, path: *env, value: {name: kubeflow_trainer_opt_lr}}]
  - name: prefix-in-the-middle
    patch: [{op: add, path: *env, value: {name: MY_KUBEFLOW_TRAINER_OPT_lr}}]
  - name: no-env
    patch: {spec: {trainJobTemplate: {spec: {trainer: {env: null}}}}}
  - name: added-later
    then:
      - update: {patch: [{op: add, path: *env, value: {name: KUBEFLOW_TRAINER_OPT_lr}}]}
        expect: {denied: {by: cel, field: spec, message: immutable}}
