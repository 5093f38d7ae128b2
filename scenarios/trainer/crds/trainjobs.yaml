# Only the fields that the model reads are declared. The others are kept, so that a real TrainJob is admitted.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: trainjobs.trainer.kubeflow.org}
spec:
  group: trainer.kubeflow.org
  names: {kind: TrainJob, plural: trainjobs}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [runtimeRef]
              properties:
                runtimeRef: *anything
                trainer:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    # What a doomed trial runs into: at most 128 names, each only once.
                    env:
                      type: array
                      maxItems: 128
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required: [name]
                        properties: {name: {type: string}, value: {type: string}}
