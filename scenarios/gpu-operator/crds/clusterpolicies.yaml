# Only the fields that the model reads are declared. The others are kept, so that a real ClusterPolicy is admitted.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterpolicies.nvidia.com}
spec:
  group: nvidia.com
  names: {kind: ClusterPolicy, plural: clusterpolicies}
  scope: Cluster
  versions:
    - name: v1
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
              required: [daemonsets, devicePlugin, toolkit]
              properties:
                cdi:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {enabled: {type: boolean, default: true}}
                daemonsets:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {tolerations: {type: array, items: *anything}}
                devicePlugin: &component
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled: {type: boolean}
                    env:
                      type: array
                      items: {type: object, required: [name], properties: {name: {type: string}, value: {type: string}}}
                toolkit: *component
