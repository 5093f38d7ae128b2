apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: house-rules}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [shop.test], apiVersions: [v1], operations: [CREATE], resources: [shelves]}]
  validations:
    - {expression: "object.metadata.name != 'attic'", message: nothing goes in the attic}
    - {expression: "!('visitors' in request.userInfo.groups)", message: visitors only look, reason: Forbidden}
    - expression: "!has(namespaceObject.metadata.annotations) || !('closed' in namespaceObject.metadata.annotations)"
      message: this shop is closed
    - {expression: "object.metadata.name != 'odd' || object.spec.note != ''", message: an odd shelf needs a note}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: house-rules}
spec: {policyName: house-rules, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: advice}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [shop.test], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [shelves]}]
  validations: [{expression: "object.spec.boards > 0", message: 'a shelf with "no" boards, holds nothing'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: advice}
spec: {policyName: advice, validationActions: [Warn]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ceiling}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    namespaceSelector: {matchLabels: {ceiling: low}}
    resourceRules: [{apiGroups: [shop.test], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [shelves]}]
  validations: [{expression: "object.spec.boards <= int(params.data.boards)", message: it would touch the ceiling}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ceiling}
spec:
  policyName: ceiling
  validationActions: [Deny]
  paramRef: {name: ceiling, parameterNotFoundAction: Deny}
