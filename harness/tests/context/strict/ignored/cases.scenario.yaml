input: {file: ../../web.yaml}
cases:
  - {name: nodes, nodes: [{name: theirs}], expect: {admitted: true}}
  - {name: fits, expect: {placement: [{fits: []}]}}
  - {name: kubelet, then: [{pods: {phase: Failed}}]}
  - name: a-node-as-input
    input: {apiVersion: v1, kind: Node, metadata: {name: ours}}
    expect: {admitted: true}
  - name: built-in-parameters
    input:
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: limits}
      spec: {paramKind: {apiVersion: v1, kind: ConfigMap}}
    expect: {admitted: true}
