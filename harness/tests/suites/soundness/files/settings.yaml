apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  valid: "debug: false"
  invalid: "debug: true\nurl: a: b"
  properties: debug=true
  documents: "debug: true\n---\nport: 80"
