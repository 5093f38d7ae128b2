# The server stores most of these values in another spelling, or not at all.
apiVersion: v1
kind: Pod
metadata: {name: pump}
spec:
  serviceAccount: default
  hostNetwork: false
  nodeSelector: {}
  securityContext: {runAsNonRoot: true}
  tolerations: [{key: "", operator: Exists}]
  volumes: [{name: scratch, emptyDir: {sizeLimit: 0.5Gi}}]
  containers:
    - name: main
      image: pump
      args: []
      env: [{name: MODE, value: ""}]
      ports: [{containerPort: 80, hostPort: 0}]
      livenessProbe: {tcpSocket: {port: 80}}
      resources: {requests: {cpu: 0.0001}, limits: {cpu: 1.5, memory: 2048Mi}}
      volumeMounts: [{name: scratch, mountPath: /scratch, readOnly: false}]
---
apiVersion: v1
kind: Secret
metadata: {name: valve}
stringData: {code: opensesame12}
data: {seed: AAEC}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: gauge}
binaryData: {dial: "AAEC\nAwQF"}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: shift}
spec: {renewTime: "2030-01-01T02:00:00.500000+02:00"}
