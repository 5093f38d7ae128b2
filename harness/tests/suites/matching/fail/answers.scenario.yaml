cases:
  - name: crash-is-no-warning
    input: {file: ../tank.yaml}
    patch: {metadata: {labels: {check: owner}}}
    expect: {warnings: [owner]}
  - name: crash-is-not-silence
    input: {file: ../tank.yaml}
    patch: {metadata: {labels: {check: owner}}}
    expect: {warnings: []}
  - name: plugin-that-broke
    namespace:
      annotations: {scheduler.alpha.kubernetes.io/tolerationsWhitelist: not JSON}
    input: {file: ../objects.yaml}
    expect: {denied: {of: Pod/pump, code: 500}}
  - name: short-secret-is-quoted
    input: {apiVersion: v1, kind: Secret, metadata: {name: door, labels: {check: pin}}, stringData: {pin: "471"}}
    expect: {admitted: true}
