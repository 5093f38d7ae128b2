nodes: {file: ../nodes.yaml}
cases:
  - name: own-volume-is-not-yet-bound
    input: [{file: ../own-volume.yaml}, {file: ../pod-with-claim.yaml}]
    expect: {placement: [{fits: []}], within: 3s}
