input: {apiVersion: shop.test/v1, kind: Mirror, metadata: {name: hall}, spec: {makes: configmaps}}
cases:
  - name: settings
    expect:
      objects:
        - {kind: Mirror, status: {label: glass-oak, frame: oak, mood: own, namespace: glass, port: "9443", electsLeader: true}}
        - {kind: ConfigMap, metadata: {name: hall}}
  - name: only-its-own-rights
    patch: {spec: {makes: secrets}}
    expect:
      objects: [{kind: Mirror, status: {refusal: {$contains: 'serviceaccount:glass:mirror" cannot create'}}}]
  - name: webhook
    patch: {spec: {cracked: true}}
    expect: {denied: it is cracked}
  - name: no-pod-of-its-own
    nodes: [{name: only}]
    expect:
      objects: [{kind: Mirror, status: {frame: oak}}]
      absent: [{kind: Pod, metadata: {namespace: glass}}]
      for: 1s
