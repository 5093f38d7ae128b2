apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-trainjobs}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [trainer.kubeflow.org], apiVersions: ["*"], resources: [trainjobs], operations: [CREATE]}
  validations: [{expression: "false", message: training is paused}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-trainjobs}
spec: {policyName: no-trainjobs, validationActions: [Deny]}
