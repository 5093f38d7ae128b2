description: Placement that the API server would refuse is refused before rendering, even if it would be dropped.
links: [https://github.com/NVIDIA/aicr/pull/2992]
input:
  command: [kubetrial-validators, aicr, --scheduling=-]
cases:
  - name: unusual-but-valid
    input:
      stdin:
        nodeSelector: {example.com/Pool_1: ""}
        tolerations: [{key: a}, {key: b, effect: PreferNoSchedule}, {key: c, effect: NoExecute, tolerationSeconds: 0}]
    expect: {admitted: true}
  - name: value-without-key
    input: {command: [kubetrial-validators, aicr, --system-node-toleration, "=v:NoSchedule"]}
    expect: {denied: {by: command, message: {$regex: "^INVALID_REQUEST.*--system-node-toleration.*an empty key needs"}}}
  - name: selector-key
    input: {stdin: {nodeSelector: {node pool: system}}}
    expect: {denied: {by: command, message: not a valid label key}}
  - name: template-in-a-selector
    input: {stdin: {nodeSelector: {pool: "{{ .Values.pool }}"}}}
    expect: {denied: {by: command, message: not a valid label value}}
  - name: template-in-a-toleration
    input: {stdin: {tolerations: [{key: pool, value: "{{ .Values.pool }}"}]}}
    expect: {denied: {by: command, message: not a valid label value}}
  - name: exists-with-a-value
    input: {stdin: {tolerations: [{key: pool, operator: Exists, value: system}]}}
    expect: {denied: {by: command, message: Exists takes no value}}
  - name: greater-than
    input: {stdin: {tolerations: [{key: tier, operator: Gt, value: "1"}]}}
    expect: {denied: {by: command, message: must be Equal or Exists}}
  - name: unknown-effect-though-keyless
    input: {stdin: {tolerations: [{operator: Exists, effect: NoAdmit}]}}
    expect: {denied: {by: command, message: the effect must be}}
  - name: seconds-without-no-execute
    input: {stdin: {tolerations: [{key: pool, effect: NoSchedule, tolerationSeconds: 60}]}}
    expect: {denied: {by: command, message: tolerationSeconds needs the effect NoExecute}}
  - name: one-components-placement
    input: {stdin: {gpu-operator: {nodeSelector: {pool: gpu}}}}
    expect: {denied: {by: command, message: unknown field `gpu-operator`}}
