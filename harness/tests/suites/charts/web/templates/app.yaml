apiVersion: v1
kind: Secret
metadata: {name: db, annotations: {{ toJson .Values.secret }} }
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, annotations: {{ toJson .Values.account }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web, annotations: {{ toJson .Values.binding }} }
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: web}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      nodeSelector: {kubernetes.io/os: linux}
      {{- if eq .Values.sandboxed "Deployment" }}
      runtimeClassName: sandbox
      {{- end }}
      containers: [{name: main, image: web, envFrom: [{secretRef: {name: db}}]}]
{{- if .Values.job }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {{ toJson .Values.job }} }
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {kubernetes.io/os: linux}
      containers: [{name: main, image: web, envFrom: [{secretRef: {name: db}}]}]
{{- end }}
