input: {file: ../files/crate.yaml}
cases:
  - name: expected-file
    expect: {objects: [{file: ../files/crate.yaml, $count: 1}], absent: [{file: ../files/too-large.yaml}]}
  - name: template
    input: {template: ../files/settings.yaml}
    expect:
      objects:
        - {template: ../files/settings.yaml}
        - {kind: ConfigMap, data: {home: "${{ namespace }}", app.yaml: {$yaml: {server: {port: {$gt: 1024}, hosts: [b]}}}}}
  - name: length-and-range
    expect: {objects: [{kind: Crate, spec: {goods: {$length: 2}, slots: {$gt: 1, $lte: 2}}}]}
  - name: changed
    then:
      - update: {patch: {spec: {slots: 3}}}
        expect: {objects: [{kind: Crate, spec: {slots: {$changed: true}, wood: {$changed: false}}}]}
  - name: unchanged-by-a-denial
    then:
      - update: {patch: {spec: {slots: 4}}}
        expect: {denied: true, objects: [{kind: Crate, spec: {$changed: false}}]}
  - name: each-refused
    input: {file: ../files/too-large.yaml}
    expect: {denied: {of: each, by: cel}}
  - name: steps-from-a-file
    then: [{steps: ../files/grow.yaml}]
  - name: settled-count
    input: {file: ../files/web.yaml}
    expect:
      objects: [{kind: Pod, $count: 2, spec: {containers: [{resources: {limits: {memory: {$gte: 1G}}}}]}}]
