apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: aisles.shop.test}
spec:
  group: shop.test
  scope: Cluster
  names: {plural: aisles, kind: Aisle}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {width: {type: integer}}}
