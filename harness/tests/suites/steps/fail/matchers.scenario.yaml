input: {file: ../files/crate.yaml}
cases:
  - name: expected-file-differs
    expect: {objects: [{file: ../files/too-large.yaml}], within: 200ms}
  - name: generated-file-is-present
    expect: {absent: [{file: ../files/crate.yaml}], for: 100ms, within: 200ms}
  - name: count
    expect: {objects: [{kind: Crate, $count: {$gte: 2}}], within: 200ms}
  - name: count-only-on-the-way
    input: {file: ../files/web.yaml}
    patch: {spec: {replicas: 3}}
    expect: {objects: [{kind: Pod, $count: 1}], within: 3s}
  - name: count-of-a-stale-status
    then:
      - update: {subresource: status, patch: {status: {observedGeneration: 1, phase: Packing}}}
      - update: {patch: {spec: {slots: 3}}}
        expect: {objects: [{kind: Crate, $count: 0, status: {phase: Packed}}], for: 100ms, within: 200ms}
  - name: length
    expect: {objects: [{kind: Crate, spec: {goods: {$length: 1}}}], within: 200ms}
  - name: length-of-a-string
    expect: {objects: [{kind: Crate, spec: {wood: {$not: {$length: 3}}}}]}
  - name: comparison-with-a-missing-value
    expect: {objects: [{kind: Crate, status: {free: {$lt: 1}}}], within: 200ms}
  - name: comparison-with-a-flag
    expect: {objects: [{kind: Crate, spec: {sealed: {$not: {$gt: 0}}}}]}
  - name: comparison-with-no-number
    expect: {absent: [{kind: Crate, spec: {weight: {$gt: 5G}}}], for: 100ms, within: 200ms}
  - name: yaml
    input: {template: ../files/settings.yaml}
    expect: {objects: [{kind: ConfigMap, data: {app.yaml: {$yaml: {server: {port: 80}}}}}], within: 200ms}
  - name: yaml-in-base64
    input: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {app.yaml: "debug: true"}}
    expect: {objects: [{kind: Secret, data: {app.yaml: {$not: {$yaml: {debug: true}}}}}]}
  - name: unchanged
    then:
      - update: {patch: {spec: {slots: 3}}}
        expect: {objects: [{kind: Crate, spec: {wood: {$changed: true}}}], within: 200ms}
  - name: changed-with-nothing-before
    expect: {absent: [{kind: Crate, spec: {$changed: true}}], for: 100ms}
  - name: a-new-object-has-not-changed
    then:
      - input: {apiVersion: yard.test/v1, kind: Crate, metadata: {name: two}, spec: {wood: elm}}
        expect: {objects: [{kind: Crate, spec: {wood: {$changed: true}}}], within: 200ms}
  - name: one-of-each-is-admitted
    input: [{file: ../files/too-large.yaml}, {file: ../files/crate.yaml}]
    expect: {denied: {of: each}}
  - name: each-of-none
    input: {command: [sh, -c, "echo too many slots >&2; exit 1"]}
    expect: {denied: {of: each, message: too many slots}}
  - name: a-typo-is-no-denial
    patch: {spec: {slot: 4}}
    expect: {denied: true}
  - name: a-command-needs-its-message
    input: {command: [sh, -c, "exit 1"]}
    expect: {denied: true}
