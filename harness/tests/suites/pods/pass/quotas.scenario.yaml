nodes: {file: ../nodes.yaml}
given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: two}, spec: {hard: {pods: 2}}}
cases:
  - name: freed-by-finished-pods
    input: {file: ../job.yaml}
    patch: {spec: {completions: 2, parallelism: 2}}
    then:
      - pods: {phase: Succeeded}
      - input: &two-pods
          - {apiVersion: v1, kind: Pod, metadata: {name: first}, spec: {containers: [{name: main, image: till}]}}
          - {apiVersion: v1, kind: Pod, metadata: {name: second}, spec: {containers: [{name: main, image: till}]}}
  - name: freed-by-deleting-their-owner
    input: {file: ../job.yaml}
    patch: {spec: {completions: 2, parallelism: 2}}
    expect: {placement: [{count: 2}]}
    then: [{delete: Job/migrate}, {input: *two-pods}]
