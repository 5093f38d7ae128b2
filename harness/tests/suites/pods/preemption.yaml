apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: pushy}
value: 1000
---
apiVersion: v1
kind: Pod
metadata: {name: victim}
spec:
  containers: [{name: main, image: victim, resources: {requests: {cpu: 20}}}]
