apiVersion: trainer.kubeflow.org/v1alpha1
kind: OptimizationJob
metadata: {name: tune}
spec:
  objectives: [{metric: loss}]
  parameters:
    - {name: lr, searchSpace: {logUniform: {min: "0.001", max: "0.1"}}}
    - {name: optimizer, searchSpace: {categorical: {choices: [adam, sgd]}}}
  trainJobTemplate:
    spec:
      runtimeRef: {name: torch}
      trainer:
        image: trainer
        env: [{name: EPOCHS, value: "3"}]
