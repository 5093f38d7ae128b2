apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  storageClassName: fast
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: shop.test, volumeHandle: disk}
