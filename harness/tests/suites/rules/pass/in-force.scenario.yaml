description: What `given` or a step makes has propagated by the very next action.
input: {file: ../shelf.yaml}
cases:
  - name: policy
    given:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: stocktaking}
        spec: {policyName: stocktaking, validationActions: [Deny]}
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: stocktaking}
        spec:
          matchConstraints:
            resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]
          validations: [{expression: "false", message: closed for stocktaking}]
    expect: {denied: closed for stocktaking}
    then:
      - update: {target: ValidatingAdmissionPolicy/stocktaking, patch: {spec: {validations: [{expression: "false", message: still counting}]}}}
      - input: {file: ../shelf.yaml}
        expect: {denied: still counting}
      - delete: ValidatingAdmissionPolicyBinding/stocktaking
      - input: {file: ../shelf.yaml}
  - name: parameter
    namespace: {labels: {ceiling: low}}
    given: {apiVersion: v1, kind: ConfigMap, metadata: {name: ceiling}, data: {boards: "2"}}
    expect: {denied: touch the ceiling}
    then:
      - update: {target: ConfigMap/ceiling, patch: {data: {boards: "3"}}}
      - input: {file: ../shelf.yaml}
  - name: new-kind
    input:
      - {apiVersion: shop.test/v1, kind: Crate, metadata: {name: apples}, weight: 1}
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: crates.shop.test}
        spec:
          group: shop.test
          scope: Namespaced
          names: {plural: crates, kind: Crate}
          versions:
            - name: v1
              served: true
              storage: true
              schema: {openAPIV3Schema: {type: object, properties: {weight: {type: integer}}}}
    expect: {objects: [{kind: Crate, weight: 1}]}
  - name: changed-crd
    then:
      - update:
          target: CustomResourceDefinition/shelves.shop.test
          patch:
            - op: add
              path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations/-
              value: {rule: self.boards != 1, message: one board is a plank}
      - input: {file: ../samples/small.yaml}
        expect: {denied: {by: cel, message: one board is a plank}}
  - name: installed-policy-removed
    then:
      - delete: ValidatingAdmissionPolicyBinding/house-rules
      - input: {apiVersion: shop.test/v1, kind: Shelf, metadata: {name: attic}, spec: {boards: 1}}
  - name: installed-objects-changed
    then:
      - update: {target: Aisle/entrance, patch: {width: 1}}
      - update: {target: ConfigMap/hours, patch: {data: {opens: "11", closes: "12"}}}
  - name: unserved-webhook-blocks-nothing
    input:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata: {name: nobody-home}
        webhooks:
          - name: nobody.shop.test
            admissionReviewVersions: [v1]
            sideEffects: None
            clientConfig: {service: {name: nobody, namespace: office}}
            rules: [{apiGroups: [shop.test], apiVersions: [v1], operations: [CREATE], resources: [shelves]}]
    then: [{input: {file: ../shelf.yaml}}]
