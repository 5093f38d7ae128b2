expect: {admitted: true}
cases:
  - name: claim
    input: {file: stateful-set.yaml}
    patch: {metadata: {name: db}, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}
  - name: pod
    input:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent, namespace: shop}
      spec:
        selector: {matchLabels: {app: agent}}
        template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: agent}]}}
  - name: replica-set
    input: {file: ../web.yaml}
    patch:
      metadata: {namespace: shop}
      spec: {selector: {matchLabels: {app: cart}}, template: {metadata: {labels: {app: cart}}}}
  - name: volume-from-own-namespace
    input:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: scratch}
      spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - name: volume-for-their-claim
    input:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: scratch}
      spec: {storageClassName: missing, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /scratch}}
  - name: endpoints
    input: {apiVersion: v1, kind: Service, metadata: {name: mainframe, namespace: shop}, spec: {ports: [{port: 80}]}}
  - name: autoscaler
    input:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: cart, namespace: shop}
      spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: cart}}
  - name: relabelled-for-their-controller
    input:
      apiVersion: v1
      kind: Pod
      metadata: {name: visitor, namespace: shop}
      spec: {schedulerName: nobody, containers: [{name: main, image: visitor}]}
    then: [{update: {patch: {metadata: {labels: {app: cart}}}}}]
