apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-settings}
data:
  colour: {{ required "choose a colour" .Values.colour }}
  revision: {{ .Release.Revision | quote }}
{{- with .Values.extra }}
---
{{ tpl . $ }}
{{- end }}
