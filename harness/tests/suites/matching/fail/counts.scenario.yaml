description: There is no node, so no pod is ready.
input: {file: ../deployment.yaml}
cases:
  - name: not-zero
    expect: {objects: [{kind: Deployment, status: {readyReplicas: {$not: 0}}}], within: 2s}
  - name: zero-is-absent
    expect: {absent: [{kind: Deployment, status: {readyReplicas: 0}}], for: 100ms, within: 2s}
