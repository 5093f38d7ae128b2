nodes: [{name: only}]
given: {file: ../preemption.yaml}
input: {file: ../pod.yaml}
patch: {spec: {priorityClassName: pushy, containers: [{name: main, image: solo, resources: {requests: {cpu: 20}}}]}}
expect:
  placement: [{pods: Pod/solo, boundTo: [only]}]
  absent: [{kind: Pod, metadata: {name: victim}}]
