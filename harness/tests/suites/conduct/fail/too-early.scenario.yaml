description: Each would hold before the operator has had its turn.
input: {file: ../kennel.yaml}
cases:
  - name: only-on-the-way
    patch: {spec: {fault: wavers}}
    expect: {conditions: [{type: Ready, status: False}], within: 8s}
  - name: absent
    expect: {objects: [{kind: Kennel}], absent: [{kind: ConfigMap, metadata: {name: bowl}}], within: 8s}
  - name: never-sent
    input: {apiVersion: pets.test/v1, kind: Aviary, metadata: {name: loft}}
    expect: {quiet: 100ms, within: 1s}
