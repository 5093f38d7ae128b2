nodes: [{name: first}]
input: {file: ../pod.yaml}
cases:
  - name: bound-before
    then: [{nodes: [{name: second}], expect: {placement: [{fits: [first]}], for: 100ms, within: 1s}}]
  - name: bound-before-an-update
    expect: {placement: [{fits: [first]}]}
    then:
      - update: {target: Node/first, patch: {spec: {unschedulable: true}}}
        expect: {placement: [{fits: [first]}], for: 100ms, within: 1s}
  - name: still-unschedulable-is-old-news
    patch: {spec: {nodeSelector: {disk: fast}}}
    expect: {placement: [{unschedulable: true}]}
    then: [{nodes: [{name: second, labels: {disk: fast}}], expect: {placement: [{unschedulable: true}], for: 1ms, within: 2s}}]
  - name: about-to-be-evicted
    expect: {placement: [{boundTo: [first]}]}
    then: [{nodes: [{name: first, taints: ["team=data:NoExecute"]}], expect: {placement: [{boundTo: [first]}], within: 3s}}]
  - name: stops-holding
    patch: {spec: {tolerations: [{key: team, operator: Exists, effect: NoExecute, tolerationSeconds: 1}]}}
    then:
      - nodes: [{name: first, taints: ["team=data:NoExecute"]}]
        expect: {placement: [{pods: Pod/solo, boundTo: [first]}], for: 60s, within: 1s}
  - name: daemonsets-own-node-changed
    input: {file: ../daemonset.yaml}
    then:
      - nodes: [{name: first, taints: ["team=data:NoSchedule"]}]
        expect: {placement: [{fits: [first]}], for: 100ms, within: 1s}
  - name: pod-on-a-lost-node-is-not-ready
    expect: {conditions: [{type: Ready, status: True}]}
    then:
      - nodes: [{name: first, state: Unreachable}]
        expect: {conditions: [{type: Ready, status: True}], for: 1s, within: 1s}
