nodes: [{name: first}]
cases:
  - name: room-appears
    input: {file: ../pod.yaml}
    patch: {spec: {nodeSelector: {disk: fast}}}
    expect: {placement: [{fits: []}]}
    then:
      - nodes: [{name: second, count: 2, labels: {disk: fast}}]
        expect: {placement: [{fits: [second]}]}
  - name: daemonset-follows
    input: {file: ../daemonset.yaml}
    expect: {placement: [{fits: [first]}]}
    then:
      - nodes: [{name: second}, {name: third, taints: ["team=data:NoSchedule"]}]
        expect: {placement: [{fits: [first, second]}]}
      - nodes: [{name: first, taints: ["team=data:NoExecute"]}]
        expect: {placement: [{boundTo: [second]}]}
  - name: taint-evicts
    input: {file: ../deployment.yaml}
    then:
      - nodes: [{name: second}, {name: first, taints: ["team=data:NoExecute"]}]
        expect: {placement: [{boundTo: [second]}]}
  - name: cordon-keeps-pods
    input: {file: ../deployment.yaml}
    then:
      - nodes: [{name: first, state: Cordoned}]
        expect: {placement: [{boundTo: [first]}], for: 100ms}
      - input: {file: ../pod.yaml}
        expect: {placement: [{pods: Pod/solo, fits: []}]}
  - name: pod-starts-when-its-node-recovers
    nodes: [{name: first, state: NotReady}]
    input: {file: ../pod.yaml}
    patch: {spec: {tolerations: [{operator: Exists}]}}
    expect: {placement: [{boundTo: [first]}]}
    then:
      - nodes: [{name: first, state: Ready}]
        expect: {conditions: [{type: Ready, status: True}]}
  - name: label-set-by-an-update
    input: {file: ../job.yaml}
    then:
      - update: {target: Node/first, patch: {metadata: {labels: {disk: fast}}}}
      - input: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeSelector: {disk: fast}, containers: [{name: main, image: a}]}}
        expect: {placement: [{pods: Pod/a, fits: [first]}]}
