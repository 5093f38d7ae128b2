input: {file: ../shelf.yaml}
cases:
  - name: other-value
    expect: {objects: [{kind: Shelf, spec: {depth: 31}}], within: 200ms}
  - name: number-is-no-text
    expect: {objects: [{kind: Shelf, spec: {depth: "30"}}], within: 200ms}
  - name: item-used-twice
    patch: {spec: {hooks: [brass, iron]}}
    expect: {objects: [{kind: Shelf, spec: {hooks: [iron, iron]}}], within: 200ms}
  - name: list-is-not-empty
    patch: {spec: {hooks: [brass]}}
    expect: {objects: [{kind: Shelf, spec: {hooks: []}}], within: 200ms}
  - name: exactly-has-an-order
    patch: {spec: {hooks: [brass, iron]}}
    expect: {objects: [{kind: Shelf, spec: {hooks: {$exactly: [iron, brass]}}}], within: 200ms}
  - name: spread-over-two-objects
    given: {file: ../samples/small.yaml}
    expect: {objects: [{kind: Shelf, spec: {boards: 1, wood: oak}}], within: 200ms}
  - name: of-the-install
    expect: {objects: [{kind: Aisle}], within: 200ms}
  - name: in-a-namespace-not-named
    expect: {objects: [{kind: ConfigMap, metadata: {name: hours}}], within: 200ms}
  - name: present
    expect: {absent: [{kind: Shelf}], for: 100ms, within: 200ms}
  - name: present-in-a-named-namespace
    expect: {absent: [{kind: ConfigMap, metadata: {name: hours, namespace: office}}], for: 100ms, within: 200ms}
  - name: absent-alone
    expect: {warnings: [], absent: [{kind: Pod}]}
  - name: absent-for-no-time
    expect: {absent: [{kind: Pod}], for: 0s}
  - name: absent-kind-is-a-typo
    expect: {absent: [{kind: Shelve}], for: 100ms}
  - name: absent-version-is-a-typo
    expect: {absent: [{kind: Shelf, apiVersion: shop.test/v2}], for: 100ms}
  - name: absent-path-is-a-typo
    expect: {absent: [{kind: Shelf, spec: {bords: 3}}], for: 100ms}
  - name: built-in-path-is-a-typo
    input: {file: ../pod.yaml}
    expect: {objects: [{kind: Pod, spec: {toleration: null}}]}
  - name: absent-value-has-another-type
    patch: {metadata: {labels: {fragile: "true"}}}
    expect: {absent: [{kind: Shelf, metadata: {labels: {fragile: true}}}], for: 100ms}
  - name: typo-under-not
    expect: {objects: [{kind: Shelf, spec: {$not: {dor: {colour: pink}}}}]}
  - name: typo-in-metadata
    expect: {objects: [{kind: Shelf, metadata: {lables: null}}]}
  - name: held-by-a-finalizer
    patch: {metadata: {finalizers: [shop.test/hold]}}
    then: [{delete: Shelf/pantry, expect: {absent: [{kind: Shelf}], within: 200ms}}]
