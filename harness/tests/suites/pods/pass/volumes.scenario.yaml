nodes: {file: ../nodes.yaml}
cases:
  - name: own-volume
    input: [{file: ../own-volume.yaml}, {file: ../pod-with-claim.yaml}]
    expect: {placement: [{fits: [plain]}]}
  - name: no-volume-of-its-class
    input: {file: ../pod-with-claim.yaml}
    expect: {placement: [{fits: [], because: unbound immediate PersistentVolumeClaims}]}
  - name: volume-comes-later
    input: {file: ../pod-with-claim.yaml}
    expect: {placement: [{unschedulable: 1}]}
    then:
      - input: {file: ../own-volume.yaml}
        expect: {placement: [{unschedulable: 0}]}
