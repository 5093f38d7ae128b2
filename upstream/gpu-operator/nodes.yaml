- name: cpu
  labels: &os
    feature.node.kubernetes.io/system-os_release.ID: ubuntu
    feature.node.kubernetes.io/system-os_release.VERSION_ID: "24.04"
- name: gpu
  labels: {<<: *os, feature.node.kubernetes.io/pci-10de.present: "true"}
  taints: ["nvidia.com/gpu=present:NoSchedule"]
