input: {file: ../files/access.yaml}
expect:
  cannot:
    - {as: reader-b, verb: get, resource: secrets}
    - {as: "system:serviceaccount:${{ namespace }}:app", verb: list, resource: secrets}
    - {as: {user: app, groups: [developers]}, verb: list, resource: secrets}
