description: An ordinary ClusterPolicy, most of which means nothing to the model, is deployed, and deleted cleanly.
input: {file: policy.yaml}
patch:
  spec:
    operator: {runtimeClass: nvidia}
    cdi: {enabled: true, default: false}
    daemonsets: {priorityClassName: system-node-critical}
    devicePlugin: {image: k8s-device-plugin, config: {name: time-slicing}}
    driver: {version: "570.86.15", rdma: {enabled: true}}
    mig: {strategy: mixed}
    toolkit: {installDir: /opt/nvidia}
expect:
  handled: true
  conditions: [{type: Ready, status: True}]
  objects: [{kind: DaemonSet, metadata: {namespace: gpu-operator}}]
then:
  - {delete: ClusterPolicy/cluster-policy, expect: {handled: true}}
