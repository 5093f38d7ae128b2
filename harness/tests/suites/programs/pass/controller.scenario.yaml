input: {file: ../lamp.yaml}
cases:
  - name: settles
    expect:
      conditions: [{type: Lit, status: True}]
      events: [{reason: Wired, message: 40 W}]
      quiet: 200ms
    then:
      - update: {patch: {spec: {watts: 60}}}
        expect: {conditions: [{type: Lit, status: True}]}
      - update: {patch: {spec: {watts: 0}}}
        expect: {conditions: [{type: Lit, status: False}], events: [{reason: Wired, message: {$exactly: 0 W}}]}
  - name: owns-pods
    nodes: [{name: ceiling}, {name: cellar, taints: ["damp:NoSchedule"]}]
    patch: {spec: {bulbs: 2}}
    expect: {placement: [{pods: Lamp/desk, count: 2, fits: [ceiling]}]}
    then: [{delete: Lamp/desk, expect: {absent: [{kind: Pod}]}}]
  - name: makes-no-pod
    expect: {conditions: [{type: Lit, status: True}], absent: [{kind: Pod}]}
  - name: leaves-children
    patch: {metadata: {namespace: lighting}, spec: {bulbs: 1}}
    expect: {objects: [{kind: Pod, metadata: {name: desk-0}}]}
  - name: sees-no-children-of-others
    patch: {metadata: {namespace: lighting}}
    expect: {conditions: [{type: Lit, status: True}], absent: [{kind: Pod}]}
