description: Each rules out a value that the object has, in a spelling that the server does not keep.
input: [{file: ../objects.yaml}, {file: ../tank.yaml}]
cases:
  - name: quantity
    expect:
      absent: [{kind: Pod, spec: {containers: [{resources: {limits: {cpu: 1.5}}}]}}]
      for: 100ms
      within: 200ms
  - name: quantity-rounded-up
    expect:
      absent: [{kind: Pod, spec: {containers: [{resources: {requests: {cpu: 100u}}}]}}]
      for: 100ms
      within: 200ms
  - name: quantity-searched-for
    expect:
      absent: [{kind: Pod, spec: {containers: [{resources: {$contains: 2048Mi}}]}}]
      for: 100ms
      within: 200ms
  - name: quantity-of-a-crd
    expect:
      absent: [{kind: Tank, spec: {volume: 2048Mi}}]
      for: 100ms
      within: 200ms
  - name: no-quantity
    expect:
      absent: [{kind: Pod, spec: {containers: [{resources: {limits: {memory: 2GB}}}]}}]
      for: 100ms
      within: 200ms
  - name: quoted-port
    expect:
      absent: [{kind: Pod, spec: {containers: [{livenessProbe: {tcpSocket: {port: "80"}}}]}}]
      for: 100ms
      within: 200ms
  - name: time
    expect:
      absent: [{kind: Lease, spec: {renewTime: "2030-01-01T02:00:00.500000+02:00"}}]
      for: 100ms
      within: 200ms
  - name: duration
    expect:
      absent: [{kind: Tank, spec: {drainEvery: 1.5h}}]
      for: 100ms
      within: 200ms
  - name: bytes
    expect:
      absent: [{kind: ConfigMap, binaryData: {dial: "AAEC\nAwQF"}}]
      for: 100ms
      within: 200ms
  - name: plain-text-for-bytes
    expect:
      absent: [{kind: ConfigMap, binaryData: {dial: full tank}}]
      for: 100ms
      within: 200ms
  - name: string-data
    expect:
      absent: [{kind: Secret, stringData: {code: opensesame12}}]
      for: 100ms
      within: 200ms
  - name: plain-text-under-data
    expect:
      absent: [{kind: Secret, data: {code: opensesame12}}]
      for: 100ms
      within: 200ms
  - name: flag
    expect:
      absent: [{kind: Pod, spec: {hostNetwork: false}}]
      for: 100ms
      within: 200ms
  - name: empty-text
    expect:
      absent: [{kind: Pod, spec: {tolerations: [{key: "", operator: Exists}]}}]
      for: 100ms
      within: 200ms
  - name: not-quantity
    expect:
      objects: [{kind: Pod, spec: {containers: [{resources: {limits: {memory: {$not: 2048Mi}}}}]}}]
      within: 200ms
  - name: not-string-data
    expect:
      objects: [{kind: Secret, stringData: {code: {$not: opensesame12}}}]
      within: 200ms
  - name: not-plain-text-under-data
    expect:
      objects: [{kind: Secret, data: {code: {$not: {$contains: sesame}}}}]
      within: 200ms
  - name: not-empty-text
    expect:
      objects: [{kind: Pod, spec: {containers: [{env: [{name: MODE, value: {$not: ""}}]}]}}]
      within: 200ms
