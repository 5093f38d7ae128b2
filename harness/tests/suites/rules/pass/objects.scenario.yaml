input: {file: ../shelf.yaml}
cases:
  - name: matching
    patch: {spec: {hooks: [brass, iron], note: by the back door}}
    expect:
      objects:
        - {kind: Shelf, spec: {depth: 30, wood: "${{ wood }}", door: null, hooks: [iron, brass]}}
        - {kind: Shelf, spec: {hooks: {$exactly: [brass, iron]}, note: {$contains: back}, boards: {$not: 4}}}
        - {kind: Shelf, apiVersion: shop.test/v1, metadata: {namespace: "${{ namespace }}", finalizers: []}}
      absent: [{kind: Shelf, spec: {boards: 4}}, {kind: Pod}]
  - name: given-too
    given: {file: ../samples/small.yaml}
    expect: {objects: [{kind: Shelf, metadata: {name: small}}], for: 10ms}
  - name: in-a-named-namespace
    expect: {objects: [{kind: ConfigMap, metadata: {name: hours, namespace: office}}], for: 10ms}
  - name: own-namespace
    namespace: {labels: {floor: first}}
    expect: {objects: [{kind: Namespace, metadata: {labels: {floor: first}}}], for: 10ms}
  - name: absent-for-a-while
    expect: {absent: [{kind: Pod}], for: 100ms}
  - name: refused-object-is-absent
    patch: {spec: {boards: 9}}
    expect: {denied: tip over, absent: [{kind: Shelf}], for: 100ms}
