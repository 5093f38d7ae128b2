apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-manager
spec:
  selector: {matchLabels: {app: manager}}
  template:
    metadata: {labels: {app: manager}}
    spec:
      tolerations: {{ toJson .Values.tolerations }}
      containers: [{name: manager, image: cache-operator}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  template:
    spec:
      restartPolicy: Never
      tolerations: {{ toJson .Values.tolerations }}
      containers: [{name: migrate, image: cache-operator}]
