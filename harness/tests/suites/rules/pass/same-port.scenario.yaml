description: A node port belongs to the whole cluster, though its Service has a namespace.
input: {apiVersion: v1, kind: Service, metadata: {name: door}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}
expect: {objects: [{kind: Service}], for: 100ms}
cases:
  - name: first
  - name: second
  - name: third
