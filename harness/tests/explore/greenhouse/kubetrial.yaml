vars: {bugs: "", scope: Namespaced, rest: 300ms}
install:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: greenhouses.garden.test}
    spec:
      group: garden.test
      names: {kind: Greenhouse, plural: greenhouses}
      scope: ${{ scope }}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          schema:
            openAPIV3Schema:
              type: object
              required: [spec]
              properties:
                status: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
                spec:
                  type: object
                  properties:
                    heater: {type: object, properties: {fuel: {type: string, enum: [gas, oil]}}}
                    port: {type: integer, minimum: 1, maximum: 65535}
                    nodeSelector: {type: object, additionalProperties: {type: string}}
                    tolerations: {type: array, items: *anything}
  - file: rights.yaml
  - process:
      command: [python3, -B, greenhouses.py, "${{ bugs }} "]
      runs: Deployment/greenhouses
      rest: ${{ rest }}
