---
{apiVersion: v1, kind: Namespace, metadata: {name: garden}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: garden}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: greenhouses}
rules:
  - {apiGroups: [garden.test], resources: [greenhouses, greenhouses/status], verbs: [watch, patch]}
  - {apiGroups: ["", apps], resources: [configmaps, secrets, deployments], verbs: [get, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: greenhouses}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: greenhouses}
subjects: [{kind: ServiceAccount, name: default, namespace: garden}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: greenhouses, namespace: garden}
spec:
  selector: {matchLabels: {app: greenhouses}}
  template:
    metadata: {labels: {app: greenhouses}}
    spec: {containers: [{name: main, image: greenhouses}]}
