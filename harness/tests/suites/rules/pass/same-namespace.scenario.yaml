description: A named namespace is never deleted, and yet each case finds it new.
cases:
  - name: a-restricted
    given: {apiVersion: v1, kind: Namespace, metadata: {name: yard, labels: {pod-security.kubernetes.io/enforce: restricted}}}
    input: {file: ../pod.yaml}
    patch: &yard {metadata: {namespace: yard}}
    expect: {denied: violates PodSecurity}
  - name: b-implied
    input: {file: ../pod.yaml}
    patch: *yard
    expect: {admitted: true}
  - name: c-as-input
    input: {apiVersion: v1, kind: Namespace, metadata: {name: yard, labels: {paved: "yes"}}}
    expect: {objects: [{kind: Namespace, metadata: {name: yard, labels: {paved: "yes", pod-security.kubernetes.io/enforce: null}}}]}
  - name: d-judged-as-a-create
    given:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: no-yards}
        spec:
          matchConstraints:
            resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]
          validations: [{expression: "object.metadata.name != 'yard'", message: no more yards}]
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: no-yards}
        spec: {policyName: no-yards, validationActions: [Deny]}
    input: {apiVersion: v1, kind: Namespace, metadata: {name: yard}}
    expect: {denied: no more yards}
  - name: e-deleted
    input: {apiVersion: v1, kind: Namespace, metadata: {name: shed}}
    then: [{delete: Namespace/shed}]
  - name: f-after-its-deletion
    input: {file: ../pod.yaml}
    patch: {metadata: {namespace: shed}}
    expect: {admitted: true}
