# The controller as it would be deployed, with only the rights that it uses.
{apiVersion: v1, kind: Namespace, metadata: {name: ray-system}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: kuberay, namespace: ray-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kuberay}
rules:
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, list, watch]}
  - {apiGroups: [ray.io], resources: [rayclusters/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kuberay}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kuberay}
subjects: [{kind: ServiceAccount, name: kuberay, namespace: ray-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kuberay, namespace: ray-system}
spec:
  selector: {matchLabels: {app: kuberay}}
  template:
    metadata: {labels: {app: kuberay}}
    spec:
      serviceAccountName: kuberay
      containers: [{name: manager, image: kubetrial-validators}]
