# The controller as it would be deployed, with only the rights that it uses.
{apiVersion: v1, kind: Namespace, metadata: {name: gpu-operator}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: gpu-operator, namespace: gpu-operator}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpu-operator}
rules:
  - {apiGroups: [nvidia.com], resources: [clusterpolicies], verbs: [get, list, watch]}
  - {apiGroups: [nvidia.com], resources: [clusterpolicies/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpu-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-operator}
subjects: [{kind: ServiceAccount, name: gpu-operator, namespace: gpu-operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpu-operator, namespace: gpu-operator}
rules:
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpu-operator, namespace: gpu-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-operator}
subjects: [{kind: ServiceAccount, name: gpu-operator, namespace: gpu-operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpu-operator, namespace: default}
rules:
  # The events of a cluster-scoped object are kept in `default`.
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpu-operator, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-operator}
subjects: [{kind: ServiceAccount, name: gpu-operator, namespace: gpu-operator}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu-operator, namespace: gpu-operator}
spec:
  selector: {matchLabels: {app: gpu-operator}}
  template:
    metadata: {labels: {app: gpu-operator}}
    spec:
      serviceAccountName: gpu-operator
      containers: [{name: manager, image: kubetrial-validators}]
