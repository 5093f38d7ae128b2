{{- if .Values.sandboxed }}
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: runsc}
{{- end }}
{{- if eq .Values.sandboxed "Pod" }}
---
apiVersion: v1
kind: Pod
metadata: {name: sandboxed}
spec: {serviceAccountName: web, runtimeClassName: sandbox, containers: [{name: main, image: web}]}
{{- end }}
