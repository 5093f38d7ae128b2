description: Runs after in-force, or among its cases, and finds the install as it was.
cases:
  - name: crd
    input: {file: ../samples/small.yaml}
    expect: {admitted: true}
  - name: policy
    input: {file: ../shelf.yaml}
    patch: {metadata: {name: attic}}
    expect: {denied: nothing goes in the attic}
  - name: object
    input: {file: ../shelf.yaml}
    expect:
      objects: [{kind: Shelf}, {kind: ConfigMap, metadata: {name: hours, namespace: office}, data: {$exactly: {opens: "9"}}}]
