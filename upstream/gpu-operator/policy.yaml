# No operand's container runs, so any name will do for an image.
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata: {name: cluster-policy}
spec:
  cdi: {enabled: true}
  daemonsets: {}
  dcgm: {enabled: false}
  dcgmExporter: {image: dcgm-exporter}
  devicePlugin: {image: device-plugin}
  driver: {image: driver}
  gfd: {image: device-plugin}
  migManager: {image: mig-manager}
  nodeStatusExporter: {}
  operator: {}
  toolkit: {image: toolkit}
