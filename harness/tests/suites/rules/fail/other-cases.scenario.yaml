description: Looks for what other cases make.
cases:
  - name: kind
    input: {apiVersion: shop.test/v1, kind: Crate, metadata: {name: apples}}
    expect: {admitted: true}
  - name: cluster-scoped-object
    input: {file: ../shelf.yaml}
    expect: {objects: [{kind: Aisle, metadata: {name: dairy}}], within: 500ms}
  - name: object-in-a-named-namespace
    input: {file: ../shelf.yaml}
    expect: {objects: [{kind: Shelf, metadata: {name: milk, namespace: store}}], within: 500ms}
