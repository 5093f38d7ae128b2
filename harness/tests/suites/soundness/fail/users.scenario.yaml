input: {file: ../files/access.yaml}
cases:
  - name: bare-account-name
    expect: {cannot: [{as: app, verb: get, resource: secrets}]}
  - name: account-without-its-prefix
    expect: {cannot: [{as: "${{ namespace }}:app", verb: get, resource: secrets}]}
  - name: group-as-a-user
    expect: {cannot: [{as: developers, verb: get, resource: secrets}]}
  - name: transposed-letters
    expect: {cannot: [{as: raeder-a, verb: get, resource: secrets}]}
  - name: denial-of-a-bare-account-name
    then: [{input: {apiVersion: v1, kind: Secret, metadata: {name: key}}, as: app, expect: {denied: {by: rbac}}}]
