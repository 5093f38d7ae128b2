description: An admitted job gets its first trial, or says why not.
input: {file: ../job.yaml}
cases:
  - name: template-then-parameters
    expect:
      handled: true
      conditions: [{type: Created, status: True}]
      objects:
        - kind: TrainJob
          spec:
            trainer:
              image: trainer
              env:
                $exactly:
                  - {name: EPOCHS, value: "3"}
                  - {name: KUBEFLOW_TRAINER_OPT_lr, value: "0.001"}
                  - {name: KUBEFLOW_TRAINER_OPT_optimizer, value: adam}
      quiet: 100ms

  - name: no-trainer
    patch: {spec: {trainJobTemplate: {spec: {trainer: null}}}}
    expect:
      handled: true
      objects: [{kind: TrainJob, spec: {trainer: {env: [{name: KUBEFLOW_TRAINER_OPT_lr}]}}}]

  - name: refused-by-a-policy
    description: The controller used to retry for ever, and the job never failed.
    tags: [regression]
    given: {file: no-trainjobs.yaml}
    expect:
      handled: true
      conditions: [{type: Failed, status: True, reason: TrialRefused, message: training is paused}]
      absent: [{kind: TrainJob}]
