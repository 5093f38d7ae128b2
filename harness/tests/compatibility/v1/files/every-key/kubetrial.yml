name: v1
description: Every key of the format, each in a case whose verdict depends on it.
requires: {kubernetes: ">=1.30 || 1.20"}
cluster:
  admissionPlugins: [ExtendedResourceToleration]
  featureGates: {APIResponseCompression: false}
  admissionConfig: admission.yaml
vars: {most: "8", rule: "self.size <= ${{ most }}"}
install:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: jars.v1.test}
    spec:
      group: v1.test
      scope: Namespaced
      names: {plural: jars, kind: Jar}
      versions:
        - name: v1
          served: true
          storage: true
          subresources:
            status: {}
            scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  x-kubernetes-validations: [{rule: "${{ rule }}", message: too big, fieldPath: .size}]
                  properties:
                    size: {type: integer}
                    label: {type: string}
                    tags: {type: array, items: {type: string}}
                status: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - process: {command: [sh, -c, 'test "$MODE" = on && exec sleep 600'], env: {MODE: "on"}}
unfixed: {vars: {most: "99"}}
