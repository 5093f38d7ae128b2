input: {file: ../lamp.yaml}
cases:
  - name: answer-to-the-old-spec
    expect: {conditions: [{type: Lit, status: True}]}
    then: [{update: {patch: {spec: {watts: 0}}}, expect: {conditions: [{type: Lit, status: True}], within: 2s}}]
  - name: flickers
    patch: {spec: {fault: flicker}}
    expect: {conditions: [{type: Lit, status: True}], for: 30s, within: 2s}
  - name: hot-loop
    patch: {spec: {fault: busy}}
    expect: {conditions: [{type: Lit, status: True}], quiet: 3s, within: 3s}
  - name: own-pods-need-a-count
    nodes: [{name: ceiling}]
    patch: {spec: {bulbs: 2}}
    expect: {placement: [{pods: Lamp/desk, fits: [ceiling]}], within: 2s}
  - name: child-appears
    patch: {spec: {bulbs: 1}}
    expect: {absent: [{kind: Pod}], for: 30s, within: 500ms}
