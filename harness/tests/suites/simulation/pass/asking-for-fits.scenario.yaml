description: Two workloads are held back until both have been tried. That must leave no trace.
nodes: [{name: busy, capacity: {cpu: 1}}, {name: idle}]
given:
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: filler}, value: -10}
  - apiVersion: v1
    kind: Pod
    metadata: {name: filler}
    spec: {nodeName: busy, priorityClassName: filler, containers: &hungry [{name: main, image: app, resources: {requests: {cpu: 1}}}]}
input:
  - {apiVersion: v1, kind: Pod, metadata: {name: left, labels: {tried: "yes"}}, spec: {containers: *hungry}}
  - {apiVersion: v1, kind: Pod, metadata: {name: right, labels: {tried: "yes"}}, spec: {containers: *hungry}}
expect:
  placement: [{pods: {labels: {tried: "yes"}}, fits: [idle]}]
  objects: [{kind: Pod, metadata: {name: filler, deletionTimestamp: null}}]
  absent: [{apiVersion: v1, kind: Event, type: Warning}]
  for: 300ms
