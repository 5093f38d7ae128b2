# Somebody else's, in place before the run.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-0, namespace: shop}
spec: {storageClassName: missing, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive}
spec: {storageClassName: local, accessModes: [ReadWriteOnce], capacity: {storage: 5Gi}, hostPath: {path: /archive}}
---
apiVersion: v1
kind: Pod
metadata: {name: debug, namespace: shop, labels: {app: agent}}
spec: {schedulerName: nobody, containers: [{name: main, image: debug}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: cart, namespace: shop, labels: {app: cart}}
spec:
  replicas: 0
  selector: {matchLabels: {app: cart}}
  template: {metadata: {labels: {app: cart}}, spec: {containers: [{name: main, image: cart}]}}
---
apiVersion: v1
kind: Endpoints
metadata: {name: mainframe, namespace: shop}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]
