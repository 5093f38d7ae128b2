description: Where a controller does the deletion, timing decides whether the object is still there at the timeout.
input: {file: ../files/database.yaml}
cases:
  - name: terminating
    patch: &finalizer {metadata: {finalizers: [store.test/backup]}}
    then:
      - delete: Database/orders
        expect: {objects: [{kind: Database}], for: 100ms, within: 200ms}
  - name: terminating-is-not-counted
    patch: *finalizer
    then:
      - delete: Database/orders
        expect: {objects: [{kind: Database, $count: 1}], for: 100ms, within: 200ms}
  - name: terminating-is-not-gone
    patch: *finalizer
    then:
      - delete: Database/orders
        expect: {objects: [{kind: Database, $count: 0}], within: 200ms}
  - name: condition-of-a-terminating-object
    input: {helm: {chart: ../files/chart}}
    then:
      - upgrade: {}
        expect: {conditions: [{of: Database/orders, type: Ready, status: True}], within: 200ms}
  - name: owner-is-gone
    patch:
      metadata:
        ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: 5f0c2b1e-0000-4000-8000-000000000000}]
    expect: {objects: [{kind: Database, metadata: {deletionTimestamp: null}}], within: 200ms}
  - name: claim-goes-with-its-stateful-set
    nodes: [{name: worker}]
    input: {file: ../files/statefulset.yaml}
    patch: {spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}
    then:
      - delete: StatefulSet/db
        expect:
          objects: [{kind: PersistentVolumeClaim, metadata: {name: data-db-0}}]
          absent: [{kind: StatefulSet}]
          within: 2s
  - name: claim-goes-with-its-pod
    nodes: [{name: worker}]
    input: {file: ../files/statefulset.yaml}
    patch: {spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}
    then:
      - update: {patch: {spec: {replicas: 1}}}
        expect: {objects: [{kind: PersistentVolumeClaim, metadata: {name: data-db-1}}], within: 2s}
  - name: namespace-is-deleted
    input:
      - {apiVersion: v1, kind: Namespace, metadata: {name: temporary}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: temporary}}
    then:
      - delete: Namespace/temporary
        expect:
          objects:
            - {kind: Namespace, metadata: {name: temporary, deletionTimestamp: {$not: null}}}
            - {kind: ConfigMap, metadata: {name: data}}
          within: 200ms
  - name: token-goes-with-its-account
    input:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}
      - apiVersion: v1
        kind: Secret
        metadata: {name: token, annotations: {kubernetes.io/service-account.name: app}}
        type: kubernetes.io/service-account-token
    then:
      - delete: ServiceAccount/app
        expect: {objects: [{kind: Secret, metadata: {name: token}}], absent: [{kind: ServiceAccount}], within: 200ms}
  - name: pod-goes-with-its-node
    input:
      - {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]}}
    nodes: [{name: worker}]
    expect: {objects: [{kind: Pod, status: {phase: Running}}]}
    then:
      - delete: Node/worker
        expect: {objects: [{kind: Pod}], absent: [{kind: Node}], within: 200ms}
  - name: permission-goes-with-its-namespace
    input:
      - {apiVersion: v1, kind: Namespace, metadata: {name: tenant}}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: owner, namespace: tenant}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
        subjects: [{kind: User, name: owner}]
    then:
      - delete: Namespace/tenant
        expect: {can: [{as: owner, verb: get, resource: secrets, namespace: tenant}], within: 200ms}
  - name: placed-pod-goes-with-its-owner
    nodes: [{name: worker}]
    input: {file: ../files/statefulset.yaml}
    then:
      - delete: StatefulSet/db
        expect: {placement: [{pods: Pod/db-0, boundTo: [worker]}], absent: [{kind: StatefulSet}], within: 2s}
  - name: finished-job-has-a-ttl-of-zero
    nodes: [{name: worker}]
    input:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: backup}
        spec:
          ttlSecondsAfterFinished: 0
          template: {spec: {restartPolicy: Never, containers: [{name: backup, image: backup}]}}
    then:
      - pods: {phase: Succeeded}
        expect: {objects: [{kind: Job, status: {conditions: [{type: Complete}]}}], within: 3s}
  - name: endpoints-go-with-their-service
    input:
      - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
    expect: {objects: [{kind: Endpoints}]}
    then:
      - delete: Service/web
        expect: {objects: [{kind: Endpoints}], absent: [{kind: Service}], within: 200ms}
  - name: volume-goes-with-its-claim
    input:
      - apiVersion: v1
        kind: PersistentVolume
        metadata: {name: archive}
        spec:
          accessModes: [ReadWriteOnce]
          capacity: {storage: 1Gi}
          storageClassName: archive
          persistentVolumeReclaimPolicy: Delete
          csi: {driver: store.test, volumeHandle: archive}
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: archive}
        spec: {accessModes: [ReadWriteOnce], storageClassName: archive, resources: {requests: {storage: 1Gi}}}
    expect: {objects: [{kind: PersistentVolumeClaim, status: {phase: Bound}}]}
    then:
      - delete: PersistentVolumeClaim/archive
        expect: {objects: [{kind: PersistentVolume}], absent: [{kind: PersistentVolumeClaim}], within: 2s}
  - name: crd-is-deleted
    given:
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: backups.store.test}
        spec:
          group: store.test
          scope: Namespaced
          names: {kind: Backup, plural: backups}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
    input: [{apiVersion: store.test/v1, kind: Backup, metadata: {name: nightly}}]
    then:
      - delete: CustomResourceDefinition/backups.store.test
        expect: {objects: [{kind: Backup}], for: 100ms, within: 200ms}
