apiVersion: store.test/v1
kind: Database
metadata: {name: orders}
spec:
  tier: Small
  options: {mode: fast, limits: [{name: disk, value: 10GB}, {name: rows, value: 5}]}
status:
  conditions: [{type: Ready, status: "True"}, {type: Degraded, status: "True"}]
