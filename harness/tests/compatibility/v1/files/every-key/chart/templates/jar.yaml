apiVersion: v1.test/v1
kind: Jar
metadata:
  name: {{ .Release.Name }}
spec:
  size: {{ .Values.size }}
  label: {{ .Values.label }}-{{ .Release.Namespace }}
