# Only the fields that the model reads are declared. The others are kept, so that a real Etcd is admitted.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: etcds.druid.gardener.cloud}
spec:
  group: druid.gardener.cloud
  names: {kind: Etcd, plural: etcds}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                replicas: {type: integer}
                storageClass:
                  type: string
                  x-kubernetes-validations: [{rule: self == oldSelf, message: storageClass is immutable}]
              # The fix. A field's own rule runs only when both the old and the new object have the field.
              x-kubernetes-validations:
                - rule: has(self.storageClass) == has(oldSelf.storageClass)
                  message: storageClass cannot be added or removed
