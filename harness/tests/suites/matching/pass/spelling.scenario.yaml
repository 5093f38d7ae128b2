input: [{file: ../objects.yaml}, {file: ../tank.yaml}]
cases:
  - name: quantities
    expect:
      objects:
        - kind: Pod
          spec:
            volumes: [{emptyDir: {sizeLimit: 0.5Gi}}]
            containers: [{resources: {requests: {cpu: 0.0001}, limits: {$exactly: {cpu: 1.5, memory: 2048Mi}}}}]
        - {kind: Tank, spec: {volume: 2048Mi, reserve: 1000}}
      absent:
        - {kind: Pod, spec: {containers: [{resources: {limits: {memory: 2G}}}]}}
        - {kind: Tank, spec: {label: "1000"}}
        - {kind: Tank, spec: {port: "80"}}
  - name: times-and-bytes
    expect:
      objects:
        - {kind: Lease, spec: {renewTime: "2030-01-01T02:00:00.5+02:00"}}
        - {kind: Tank, spec: {drainEvery: 90m}}
        - {kind: ConfigMap, binaryData: {dial: "AAEC\nAwQF"}}
      absent: [{kind: Lease, spec: {renewTime: "2030-01-01T02:00:00.5Z"}}]
  - name: secret
    expect:
      objects:
        - {kind: Secret, stringData: {code: opensesame12, other: null}, data: {seed: AAEC}}
        - {kind: Secret, stringData: {code: {$regex: ^open}}, data: {code: {$not: c3dvcmRmaXNo}}}
      absent: [{kind: Secret, stringData: {code: swordfish}}]
  - name: dropped-at-zero
    expect:
      objects:
        - kind: Pod
          spec:
            serviceAccount: default
            serviceAccountName: default
            hostNetwork: false
            hostPID: null
            nodeSelector: {$exactly: {}}
            tolerations: [{key: "", operator: Exists}]
            containers: [{args: [], env: [{value: ""}], ports: [{hostPort: 0}], volumeMounts: [{name: scratch, readOnly: false}]}]
  - name: not-set-is-not-zero
    expect:
      objects: [{kind: Pod}]
      absent:
        - {kind: Pod, spec: {automountServiceAccountToken: false}}
        - {kind: Pod, spec: {securityContext: {runAsUser: 0}}}
        - {kind: Pod, spec: {containers: [{readinessProbe: {initialDelaySeconds: 0}}]}}
        - {kind: Secret, stringData: {other: ""}}
        - {kind: Tank, spec: {sealed: false}}
        - {kind: Tank, status: {leaks: 0}}
