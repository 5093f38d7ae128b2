input: {file: ../files/reader.yaml}
cases:
  - name: can
    expect: {can: [{as: reader, verb: list, resource: crates}], within: 200ms}
  - name: cannot
    expect: {cannot: [{as: reader, verb: get, resource: secrets, name: key}], within: 200ms}
  - name: aggregated-role
    input:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: viewer}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
      subjects: [{kind: Group, name: "system:authenticated"}]
    expect: {cannot: [{as: viewer, verb: list, resource: pods}], within: 200ms}
  - name: misspelt-resource
    expect: {cannot: [{as: reader, verb: get, resource: craets}]}
  - name: misspelt-subresource
    expect: {cannot: [{as: reader, verb: get, resource: pods/logs}]}
  - name: misspelt-verb
    expect: {cannot: [{as: reader, verb: delte, resource: crates}]}
  - name: misspelt-account
    expect: {cannot: [{as: "system:serviceaccount:default:raeder", verb: get, resource: pods}]}
  - name: namespace-of-a-node
    expect: {cannot: [{as: reader, verb: get, resource: nodes, namespace: default}]}
