cases:
  - name: warning
    input: {file: ../tank.yaml}
    patch: {metadata: {labels: {check: owner, owner: nobody}}}
    expect: {warnings: [owner]}
  - name: plugin-with-code-500
    namespace:
      annotations: {scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"key": "depot", "operator": "Exists"}]'}
    input: {file: ../objects.yaml}
    expect: {denied: {of: Pod/pump, by: plugin, code: 500, message: namespace whitelist}}
