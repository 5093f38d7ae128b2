apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: optimizationjob-env}
spec:
  matchConstraints:
    # The spec is immutable, and a job that is older than this policy must still be able to lose its finalizers.
    resourceRules:
      - apiGroups: [trainer.kubeflow.org]
        apiVersions: [v1alpha1]
        resources: [optimizationjobs]
        operations: [CREATE]
  variables:
    - {name: env, expression: "object.spec.trainJobTemplate.spec.?trainer.?env.orValue([])"}
  validations:
    - expression: variables.env.all(e, !e.name.startsWith('KUBEFLOW_TRAINER_OPT_'))
      message: the template's env must not use the reserved prefix KUBEFLOW_TRAINER_OPT_
    - expression: size(variables.env) + size(object.spec.parameters) <= 128
      message: the template's env and the parameters must be at most 128 together
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: optimizationjob-env}
spec: {policyName: optimizationjob-env, validationActions: [Deny]}
