input: [{file: ../files/settings.yaml}, {file: ../files/database.yaml}]
cases:
  - name: negations-that-can-be-evaluated
    expect:
      warnings: [{$not: deprecated}]
      conditions: [{of: Database/orders, type: {$not: Failed}}]
      objects:
        - {kind: ConfigMap, data: {valid: {$not: {$yaml: {debug: true}}}}}
        - {kind: Database, spec: {tier: {$not: Large}}}
      absent:
        - {kind: ConfigMap, metadata: {name: other}, data: {invalid: {$yaml: {debug: true}}}}
        - {kind: Database, spec: {options: {limits: [{value: {$gt: 5}}]}}}
  - name: only-some-objects-have-the-unchanged-key
    given: {apiVersion: v1, kind: ConfigMap, metadata: {name: empty}}
    then:
      - update: {target: ConfigMap/settings, patch: {data: {added: "1"}}}
        expect:
          objects: [{kind: ConfigMap, data: {added: {$changed: true}, valid: {$changed: false}}}]
          absent: [{kind: ConfigMap, data: {valid: {$changed: true}}}]
