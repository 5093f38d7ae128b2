# As people write one: most of these fields mean nothing to the model.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: OptimizationJob
metadata: {name: sweep}
spec:
  numTrials: 8
  parallelTrials: 2
  searchAlgorithm: {random: {}}
  objectives: [{metric: loss}]
  parameters: [{name: lr, searchSpace: {logUniform: {min: "0.001", max: "0.1"}}}]
  trainJobTemplate:
    metadata: {labels: {team: ml}}
    spec:
      runtimeRef: {apiGroup: trainer.kubeflow.org, kind: ClusterTrainingRuntime, name: torch}
      initializer: {dataset: {storageUri: "s3://corpus/train"}}
      trainer:
        command: [python, train.py]
        numNodes: 2
        resourcesPerNode: {limits: {nvidia.com/gpu: 1}}
        env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token}}}]
