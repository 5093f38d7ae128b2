apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crates.yard.test}
spec:
  group: yard.test
  names: {kind: Crate, plural: crates, shortNames: [crt]}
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
              properties:
                slots: {type: integer, default: 1}
                wood: {type: string}
                weight: {type: string}
                sealed: {type: boolean}
                goods: {type: array, items: {type: string}}
              x-kubernetes-validations:
                - {rule: "self.slots <= ${{ slots }}", message: too many slots}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
