description: The storage class is chosen at creation, because the StatefulSet's claims cannot follow a change.
links: [https://github.com/gardener/etcd-druid/issues/1048]
input:
  apiVersion: druid.gardener.cloud/v1alpha1
  kind: Etcd
  metadata: {name: main}
  spec: {replicas: 1, storageClass: standard}
cases:
  - name: changed
    then:
      - update: {patch: {spec: {storageClass: fast}}}
        expect: {denied: {field: spec.storageClass, message: is immutable}}
  - name: removed
    tags: [regression]
    then:
      - update: {patch: {spec: {storageClass: null}}}
        expect: {denied: cannot be added or removed}
  - name: added
    tags: [regression]
    patch: {spec: {storageClass: null}}
    then:
      - update: {patch: {spec: {storageClass: fast}}}
        expect: {denied: cannot be added or removed}
  - name: other-fields-still-change
    then:
      - update: {patch: {spec: {replicas: 3}}}
        expect: {admitted: true}
  - name: beside-fields-that-the-model-lacks
    patch: {spec: {storageCapacity: 16Gi, etcd: {quota: 8Gi}, backup: {}}, status: {}}
    then:
      - update: {patch: {spec: {storageClass: fast}}}
        expect: {denied: {field: spec.storageClass, message: is immutable}}
