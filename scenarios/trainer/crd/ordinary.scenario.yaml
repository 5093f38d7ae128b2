description: An ordinary job is admitted, its trial has the whole template, and both are deleted together.
input: {file: ../ordinary-job.yaml}
expect:
  handled: true
  conditions: [{type: Created, status: True}]
  objects:
    - kind: TrainJob
      spec:
        runtimeRef: {kind: ClusterTrainingRuntime}
        initializer: {dataset: {storageUri: "s3://corpus/train"}}
        trainer: {numNodes: 2, env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: hub}}}]}
then:
  - {delete: OptimizationJob/sweep, expect: {handled: true}}
