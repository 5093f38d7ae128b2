apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-settings}
data: {chart: {{ .Chart.Version }}, colour: {{ .Values.colour | default "none" }} }
