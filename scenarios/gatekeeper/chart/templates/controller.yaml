apiVersion: apps/v1
kind: Deployment
metadata: {name: gatekeeper-controller-manager}
spec:
  selector: {matchLabels: {app: gatekeeper}}
  template:
    metadata: {labels: {app: gatekeeper}}
    spec:
      containers: [{name: manager, image: gatekeeper}]
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
