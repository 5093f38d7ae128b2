nodes: [{name: only}]
input: {file: ../../pods/pod-with-claim.yaml}
expect: {placement: [{fits: [only]}]}
cases:
  - {name: no-class, target: PersistentVolumeClaim/disk, patch: {spec: {storageClassName: null}}}
  - name: waits-for-its-first-consumer
    description: Newer schedulers nominate a node meanwhile, which is no preemption.
    given:
      - file: ../../pods/own-volume.yaml
      - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: none, volumeBindingMode: WaitForFirstConsumer}
