apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-elm}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [yard.test], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [crates]}]
  matchConditions: [{name: not-spare, expression: "object.metadata.name != 'spare'"}]
  validations: [{expression: "object.spec.wood != 'elm'", message: no elm}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-elm}
spec: {policyName: no-elm, validationActions: [Deny]}
