input: {file: ../files/reader.yaml}
cases:
  - name: every-spelling
    expect:
      can:
        - {as: reader, verb: get, resource: crt}
        - {as: reader, verb: weigh, resource: crates.yard.test/status}
        - {as: reader, verb: get, resource: Secret, name: key}
        - {as: reader, verb: get, resource: /version}
        - {as: "system:serviceaccount:${{ namespace }}:default", verb: get, resource: crates}
      cannot:
        - {as: reader, verb: get, resource: secrets}
        - {as: reader, verb: get, resource: crates, namespace: "*"}
        - {as: reader, verb: "*", resource: "*"}
        - {as: reader, verb: get, resource: nodes/metrics}
  - name: revoked
    expect: {cannot: [{as: reader, verb: delete, resource: crates}], for: 100ms}
    then: [{delete: RoleBinding/reader, expect: {cannot: [{as: reader, verb: get, resource: crates}]}}]
  - name: uid-and-extra
    given:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: tells}
        spec:
          matchConstraints:
            resourceRules: [{apiGroups: [yard.test], apiVersions: [v1], operations: [CREATE], resources: [crates]}]
          validations:
            - expression: "false"
              messageExpression: "request.userInfo.uid + ' of ' + request.userInfo.extra['yard.test/Teams'][1]"
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: tells}
        spec: {policyName: tells, validationActions: [Deny]}
    input: {file: ../files/crate.yaml}
    as: {user: packer, groups: ["system:masters"], uid: u-7, extra: {yard.test/Teams: [day, night]}}
    expect: {denied: u-7 of night}
