apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tanks.depot.test}
spec:
  group: depot.test
  scope: Namespaced
  names: {plural: tanks, kind: Tank}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                volume: {x-kubernetes-int-or-string: true, pattern: '^[0-9.]+([KMGTPE]i|[mkMGTPE])?$'}
                reserve: {x-kubernetes-int-or-string: true}
                port: {x-kubernetes-int-or-string: true}
                label: {type: string}
                drainEvery: {type: string, format: duration}
                sealed: {type: boolean}
            status:
              type: object
              properties:
                leaks: {type: integer}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: owned}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {check: owner}}
    resourceRules: [{apiGroups: [depot.test], apiVersions: [v1], operations: [CREATE], resources: [tanks]}]
  validations: [{expression: "object.metadata.labels.owner != 'nobody'", message: it needs an owner}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: owned}
spec: {policyName: owned, validationActions: [Warn]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: long-pins}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {check: pin}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: "size(object.data.pin) > 8", messageExpression: "'the pin ' + object.data.pin + ' is short'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: long-pins}
spec: {policyName: long-pins, validationActions: [Deny]}
