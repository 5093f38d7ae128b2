nodes: {file: ../nodes.yaml}
input: {file: ../pod.yaml}
cases:
  - name: healthy-nodes-only
    expect:
      placement:
        - fits: [plain]
          eviction: [{taint: "node.kubernetes.io/not-ready:NoExecute", after: 300s}, {taint: "team=data:NoExecute", after: 0s}]
      conditions: [{type: Ready, status: True}]
      events: [{reason: Scheduled, type: Normal, message: plain-}]
  - name: tolerates-all
    patch: {spec: {tolerations: [{operator: Exists}]}}
    expect:
      placement: [{fits: [plain, reserved, sick, gone, closed], eviction: [{taint: "any:NoExecute", after: never}]}]
  - name: one-node
    patch: {spec: {nodeSelector: {zone: west}, tolerations: [{key: team, value: data}]}}
    expect: {placement: [{pods: {labels: {app: solo}}, fits: [reserved], boundTo: [reserved], count: 1}]}
  - name: nowhere
    patch: {spec: {nodeSelector: {zone: west}}}
    expect:
      placement: [{fits: [], boundTo: [], because: team}]
      events: [{reason: FailedScheduling, type: Warning}]
  - name: toleration-added-later
    patch: {spec: {nodeSelector: {zone: west}}}
    expect: {placement: [{fits: []}]}
    then:
      - update: {patch: [{op: add, path: /spec/tolerations/-, value: {key: team, operator: Exists}}]}
        expect: {placement: [{fits: [reserved]}], conditions: [{type: Ready, status: True}]}
  - name: ephemeral-volume
    patch:
      spec:
        volumes:
          - name: scratch
            ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
    expect: {placement: [{fits: [plain]}]}
  - name: local-volume
    given:
      - apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata: {name: local}
        provisioner: kubernetes.io/no-provisioner
        volumeBindingMode: WaitForFirstConsumer
      - apiVersion: v1
        kind: PersistentVolume
        metadata: {name: disk}
        spec:
          storageClassName: local
          accessModes: [ReadWriteOnce]
          capacity: {storage: 1Gi}
          local: {path: /disk}
          nodeAffinity:
            required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [plain-1]}]}]}
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: disk}
        spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    patch: {spec: {volumes: [{name: disk, persistentVolumeClaim: {claimName: disk}}]}}
    expect: {placement: [{fits: [plain-1]}]}
  - name: cordoned-node-runs-pods
    patch: {spec: {nodeName: closed}}
    expect: {placement: [{boundTo: [closed]}], conditions: [{type: Ready, status: True}]}
  - name: given-takes-up-room
    given:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: hog}
      spec:
        selector: {matchLabels: {app: hog}}
        template:
          metadata: {labels: {app: hog}}
          spec:
            nodeSelector: {kubernetes.io/hostname: plain-0}
            containers: [{name: main, image: hog, resources: {requests: {cpu: 31}}}]
    patch: [{op: add, path: /spec/containers/0/resources, value: {requests: {cpu: 2}}}]
    expect: {placement: [{pods: Pod/solo, fits: [plain-1]}]}
  - name: beside-a-loner
    given:
      apiVersion: v1
      kind: Pod
      metadata: {name: loner}
      spec:
        nodeName: closed
        containers: [{name: main, image: loner}]
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {}, namespaceSelector: {}}
    expect: {placement: [{pods: Pod/solo, fits: [plain]}]}
  - name: no-nodes
    nodes: null
    expect: {placement: [{unschedulable: true, because: no nodes available}]}
  - name: node-as-an-object
    expect:
      objects:
        - {kind: Node, metadata: {name: closed}, spec: {unschedulable: true}}
        - {kind: Node, metadata: {name: gone}, spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]}}
        - {kind: Pod}
