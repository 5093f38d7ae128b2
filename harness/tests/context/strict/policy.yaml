apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: jars}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [pantry.test], apiVersions: [v1], operations: [CREATE], resources: [shelves]}]
  validations: [{expression: object.spec.jars <= 3, message: at most 3 jars}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: jars}
spec: {policyName: jars, validationActions: [Deny]}
