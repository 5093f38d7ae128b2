nodes: [{name: only}]
given: {file: ../preemption.yaml}
input: {file: ../pod.yaml}
patch: {spec: {priorityClassName: pushy, containers: [{name: main, image: solo, resources: {requests: {cpu: 20}}}]}}
cases:
  - name: fits-is-unknown
    expect: {placement: [{pods: Pod/solo, fits: [only]}], within: 3s}
  - name: unschedulable-for-a-moment
    expect: {placement: [{pods: Pod/solo, unschedulable: true}], within: 3s}
