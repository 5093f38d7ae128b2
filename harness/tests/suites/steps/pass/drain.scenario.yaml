nodes: [{name: old}]
given: {file: ../files/budget.yaml}
input: {file: ../files/web.yaml}
cases:
  - name: one-pod-at-a-time
    input:
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: web}
        spec:
          replicas: 2
          serviceName: web
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
    then:
      - nodes: [{name: new}]
      - {drain: old, expect: {placement: [{boundTo: [new]}]}}
      - nodes: [{name: old, state: Ready}]
      - {drain: new, expect: {placement: [{boundTo: [old]}]}}
  - name: no-room-for-the-first
    then:
      - drain: old
        expect:
          denied: {by: plugin, code: 429, message: needs 1 healthy pods}
          placement: [{boundTo: [old], unschedulable: 1}]
  - name: a-node-that-is-down
    given: null
    then: [{nodes: [{name: old, state: NotReady}, {name: new}]}, {drain: old, expect: {placement: [{fits: [new]}]}}]
  - name: without-the-right
    then: [{drain: old, as: visitor, expect: {denied: {by: rbac}}}]
