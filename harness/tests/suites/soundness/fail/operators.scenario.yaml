input: [{file: ../files/settings.yaml}, {file: ../files/database.yaml}]
cases:
  - name: not-yaml-on-invalid-text
    expect: {objects: [{kind: ConfigMap, data: {invalid: {$not: {$yaml: {debug: true}}}}}], within: 200ms}
  - name: absent-yaml-on-another-format
    expect: {absent: [{kind: ConfigMap, data: {properties: {$yaml: {debug: true}}}}], for: 100ms, within: 200ms}
  - name: not-inside-yaml-on-several-documents
    expect: {objects: [{kind: ConfigMap, data: {documents: {$yaml: {$not: {debug: true}}}}}], within: 200ms}
  - name: no-count-of-invalid-yaml
    expect: {objects: [{kind: ConfigMap, $count: 0, data: {invalid: {$yaml: {debug: true}}}}], for: 100ms, within: 200ms}
  - name: not-yaml-on-output
    then: [{run: {command: [echo, "a: b: c"]}, expect: {stdout: {$not: {$yaml: {a: b}}}}}]
  - name: not-length-of-a-scalar
    expect: {objects: [{kind: Database, spec: {options: {mode: {$not: {$length: 4}}}}}], within: 200ms}
  - name: comparison-in-a-named-item
    expect: {absent: [{kind: Database, spec: {options: {limits: [{name: disk, value: {$gt: 5G}}]}}}], for: 100ms, within: 200ms}
  - name: unchanged-key-that-never-existed
    then:
      - update: &update {target: ConfigMap/settings, patch: {data: {valid: "debug: true"}}}
        expect: {objects: [{kind: ConfigMap, data: {valid: "debug: true", vaild: {$changed: false}}}], within: 200ms}
  - name: absent-change-of-a-key-that-never-existed
    then:
      - update: *update
        expect: {absent: [{kind: ConfigMap, data: {vaild: {$changed: true}}}], for: 100ms, within: 200ms}
  - name: value-outside-the-enum
    expect: {objects: [{kind: Database, spec: {tier: {$not: small}}}]}
  - name: value-outside-a-built-in-enum
    expect: {absent: [{kind: Pod, status: {phase: Runing}}], for: 100ms}
  - name: lower-case-condition-status
    expect: {absent: [{kind: Database, status: {conditions: [{type: Degraded, status: "true"}]}}], for: 100ms}
  - name: wildcard-in-a-name
    expect: {absent: [{kind: ConfigMap, metadata: {name: "set*"}}], for: 100ms}
  - name: namespace-that-is-not-searched
    expect: {absent: [{kind: ConfigMap, metadata: {namespace: {$regex: ^kube-}}}], for: 100ms}
  - name: excluded-condition-beside-another
    expect: {conditions: [{of: Database/orders, type: {$not: Degraded}}], within: 200ms}
  - name: excluded-event-beside-another
    nodes: [{name: worker}]
    input:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: web, image: web, envFrom: [{secretRef: {name: missing}}]}]}
    expect: {events: [{reason: Scheduled}, {reason: Failed}]}
    then: [{expect: {events: [{type: {$not: Warning}}], within: 200ms}}]
  - name: excluded-warning-beside-another
    strict: false
    input: {apiVersion: v1, kind: ConfigMap, metadata: {name: typos}, first: 1, second: 2}
    expect: {warnings: [{$not: second}]}
