# It lacks a verb, which the guide finds and adds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: manager-role}
rules:
  - apiGroups: [example.com]
    resources: [caches, caches/status]
    verbs: [watch, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create]
