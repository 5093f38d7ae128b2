# OptimizationJob before the fix: nothing here looks at the template's variables.
# Only the fields that the model reads are declared. The others are kept, so that a real OptimizationJob is admitted.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: optimizationjobs.trainer.kubeflow.org}
spec:
  group: trainer.kubeflow.org
  names: {kind: OptimizationJob, plural: optimizationjobs}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [objectives, parameters, trainJobTemplate]
              properties:
                objectives: {type: array, maxItems: 1, items: *anything}
                parameters: {type: array, maxItems: 100, items: *anything}
                trainJobTemplate: *anything
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: the spec is immutable}
