input: {file: ../files/database.yaml}
cases:
  - name: terminating-is-expected
    patch: {metadata: {finalizers: [store.test/backup]}}
    then:
      - delete: Database/orders
        expect:
          objects: [{kind: Database, $count: 1, metadata: {deletionTimestamp: {$not: null}}}]
          conditions: [{type: Ready, status: True}]
  - name: claim-outlasts-its-stateful-set
    nodes: [{name: worker}]
    input: {file: ../files/statefulset.yaml}
    then:
      - delete: StatefulSet/db
        expect: {objects: [{kind: PersistentVolumeClaim, $count: 2}], absent: [{kind: StatefulSet}]}
  - name: a-finalizer-keeps-the-dependents
    nodes: [{name: worker}]
    input: {file: ../files/statefulset.yaml}
    patch:
      metadata: {finalizers: [store.test/backup]}
      spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}
    then:
      - delete: StatefulSet/db
        expect:
          objects:
            - {kind: StatefulSet, metadata: {deletionTimestamp: {$not: null}}}
            - {kind: PersistentVolumeClaim, $count: 2}
