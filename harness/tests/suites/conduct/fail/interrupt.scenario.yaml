input: {file: ../kennel.yaml}
interrupt: true
cases:
  - name: skips-a-write
    patch: {spec: {fault: skips-bowl}}
    expect: {objects: [{kind: ConfigMap, metadata: {name: bowl}}], within: 4s}
  - name: nothing-to-interrupt
    patch: {spec: {fault: ignores}}
    expect: {objects: [{kind: Kennel}]}
