{{- with .Values.widget }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.web.test}
spec:
  group: web.test
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: web.test/v1
kind: Widget
metadata: {name: first, annotations: {{ toJson . }} }
{{- end }}
