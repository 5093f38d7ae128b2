description: Nothing can recycle this volume. The event that says so is kept in `default`.
input:
  apiVersion: v1
  kind: PersistentVolume
  metadata: {name: spare}
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    csi: {driver: shop.test, volumeHandle: spare}
    persistentVolumeReclaimPolicy: Recycle
    claimRef: {name: gone, namespace: default, uid: gone}
expect: {absent: [{kind: Event, apiVersion: v1, reason: VolumeFailedRecycle}], for: 60s, within: 200ms}
