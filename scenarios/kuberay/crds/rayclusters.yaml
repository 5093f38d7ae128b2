# Only the fields that the model reads are declared. The others are kept, so that a real RayCluster is admitted.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rayclusters.ray.io}
spec:
  group: ray.io
  names: {kind: RayCluster, plural: rayclusters}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [headGroupSpec]
              properties:
                gcsFaultToleranceOptions: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
                headGroupSpec:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [template]
                  properties:
                    # As upstream, the schema accepts `containers: []`.
                    template: *anything
                workerGroupSpecs:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [groupName, template]
                    properties: {groupName: {type: string}, replicas: {type: integer, default: 0}, template: *anything}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties: {observedGeneration: {type: integer}, reason: {type: string}}
