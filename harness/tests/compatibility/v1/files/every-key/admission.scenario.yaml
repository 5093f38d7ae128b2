description: What the server does with a jar.
links: [https://example.com/1]
input: {file: samples/jam.yaml}
cases:
  - name: denied
    tags: [regression]
    input: [{file: samples/jam.yaml}, {file: samples/more/honey.json}]
    target: Jar/honey
    patch: {spec: {size: 9}}
    expect: {denied: {of: Jar/honey, by: cel, field: spec.size, message: too big, code: 422, reason: Invalid}}
  - name: json-patch
    patch: [{op: copy, from: /spec/label, path: /spec/tags/0}, {op: replace, path: /spec/size, value: 2}]
    expect:
      warnings: []
      objects:
        - {kind: Jar, spec: {size: {$not: 1}, label: {$contains: lu}, tags: {$exactly: [plum, red, sweet]}}, status: null}
  - name: lenient
    strict: false
    patch: {spec: {lid: true}}
    expect: {warnings: [spec.lid]}
  - name: stranger
    as: {user: ann, groups: [guests]}
    expect: {denied: {by: rbac}}
  - name: namespace
    namespace: {labels: {shelf: top}, annotations: {note: dusty}}
    expect: {objects: [{kind: Namespace, metadata: {labels: {shelf: top}, annotations: {note: dusty}}}], for: 100ms}
  - name: steps
    given: {file: samples/more/honey.json}
    then:
      - update: {target: Jar/honey, subresource: status, patch: {status: {conditions: [{type: Sealed, status: "True", reason: Wax, message: since today}]}}}
        expect: {conditions: [{of: Jar/honey, type: Sealed, status: True, reason: Wax, message: today}]}
      - {update: {subresource: scale, patch: {spec: {replicas: 9}}}, expect: {denied: too big}}
      - {update: {patch: {spec: {lid: true, size: 2}}}, strict: false, expect: {warnings: [spec.lid]}}
      - update: {with: {apiVersion: v1.test/v1, kind: Jar, metadata: {name: jam}, spec: {size: 3}}}
        expect: {objects: [{kind: Jar, spec: {$exactly: {size: 3}}}], within: 1m, for: 100ms, quiet: 100ms}
      - {delete: Jar/jam, as: ann, expect: {denied: {by: rbac}}}
      - {delete: Jar/jam, expect: {absent: [{kind: Jar, metadata: {name: jam}}]}}
      - {input: {file: samples/vat.yaml}, expect: {denied: too big}}
  - {name: later, requires: {kubernetes: ">=1.99"}, expect: {admitted: true}}
  - {name: must-fail, expect: {denied: too big}}
  - {name: must-not-load, expect: {admitted: false}}
