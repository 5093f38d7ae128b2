{{- if .Values.job }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: seed, annotations: {{ toJson .Values.account }} }
---
apiVersion: v1
kind: Secret
metadata: {name: seed, annotations: {{ toJson .Values.secret }} }
---
apiVersion: batch/v1
kind: Job
metadata: {name: seed, annotations: {{ toJson .Values.job }} }
spec:
  {{- range $key, $value := .Values.jobSpec }}
  {{ $key }}: {{ $value }}
  {{- end }}
  template:
    spec:
      serviceAccountName: {{ .Values.runAs | default "seed" }}
      restartPolicy: Never
      containers: [{name: main, image: "seed:{{ .Values.colour }}", envFrom: [{secretRef: {name: seed}}]}]
{{- end }}
