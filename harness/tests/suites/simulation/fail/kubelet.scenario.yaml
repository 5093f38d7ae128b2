nodes: [{name: only}]
input: {file: ../../pods/deployment.yaml}
expect: {conditions: [{type: Available, status: True}], within: 1500ms}
cases:
  - name: missing-secret
    patch: [{op: add, path: /spec/template/spec/containers/0/envFrom, value: [{secretRef: {name: login}}]}]
  - name: missing-key
    given: {apiVersion: v1, kind: ConfigMap, metadata: {name: site}}
    patch:
      - op: add
        path: /spec/template/spec/containers/0/env
        value: [{name: URL, valueFrom: {configMapKeyRef: {name: site, key: url}}}]
  - name: closed-gate
    patch: {spec: {template: {spec: {readinessGates: [{conditionType: example.com/routed}]}}}}
  - name: other-os
    patch: {spec: {template: {spec: {os: {name: windows}}}}}
