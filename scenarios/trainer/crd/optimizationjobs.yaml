# OptimizationJob with the fix.
# Only the fields that the model reads are declared. The others are kept, so that a real OptimizationJob is admitted.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: optimizationjobs.trainer.kubeflow.org}
spec:
  group: trainer.kubeflow.org
  scope: Namespaced
  names: {kind: OptimizationJob, plural: optimizationjobs}
  versions:
    - name: v1alpha1
      subresources: {status: {}}
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: the spec is immutable}
                # The fix starts. check-upstream.sh also tries these lines in upstream's CRD.
                - rule: >-
                    !has(self.trainJobTemplate.spec.trainer) || !has(self.trainJobTemplate.spec.trainer.env) ||
                    self.trainJobTemplate.spec.trainer.env.all(e, !e.name.startsWith('KUBEFLOW_TRAINER_OPT_'))
                  message: the template's env must not use the reserved prefix KUBEFLOW_TRAINER_OPT_
                - rule: >-
                    !has(self.trainJobTemplate.spec.trainer) || !has(self.trainJobTemplate.spec.trainer.env) ||
                    size(self.trainJobTemplate.spec.trainer.env) + size(self.parameters) <= 128
                  message: the template's env and the parameters must be at most 128 together
                # The fix ends.
              required: [objectives, parameters, trainJobTemplate]
              properties:
                objectives: {type: array, items: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}}
                parameters: {type: array, minItems: 1, maxItems: 100, items: *anything}
                trainJobTemplate:
                  type: object
                  required: [spec]
                  properties:
                    metadata: *anything
                    spec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        trainer:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            env:
                              type: array
                              maxItems: 128
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required: [name]
                                properties: {name: {type: string}, value: {type: string}}
            status: *anything
