{apiVersion: v1, kind: ConfigMap, metadata: {name: release} }
{{- if .Release.IsInstall }}
---
apiVersion: store.test/v1
kind: Database
metadata: {name: orders, finalizers: [store.test/backup]}
status: {conditions: [{type: Ready, status: "True"}]}
{{- end }}
