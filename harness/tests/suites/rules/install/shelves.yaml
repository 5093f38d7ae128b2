apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shelves.shop.test}
spec:
  group: shop.test
  scope: Namespaced
  names: {plural: shelves, kind: Shelf}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.boards, statusReplicasPath: .status.boards}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-validations:
            - {rule: "self.metadata.name != 'floor'", message: the floor is no shelf}
          properties:
            spec:
              type: object
              required: [boards]
              x-kubernetes-validations:
                - {rule: "self.boards <= 8", message: the shelf would tip over}
                - {rule: "self.boards != 7 || has(self.note)", message: seven needs a note, reason: FieldValueRequired, fieldPath: .note}
                # Crashes on a door with no colour.
                - {rule: "!has(self.door) || self.door.colour != 'pink'", message: pink doors are sold out}
              properties:
                boards: {type: integer, minimum: 0}
                depth: {type: integer, default: 30}
                note: {type: string}
                hooks: {type: array, items: {type: string}}
                door: {type: object, properties: {colour: {type: string}}}
                wood:
                  type: string
                  enum: [oak, ash]
                  x-kubernetes-validations: [{rule: self == oldSelf, message: the wood cannot change}]
            status:
              type: object
              properties:
                boards: {type: integer}
                phase: {type: string}
                observedGeneration: {type: integer}
                conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
