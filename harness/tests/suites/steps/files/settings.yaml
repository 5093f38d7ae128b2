apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  home: ${{ namespace }}
  app.yaml: "server: {port: 8080, hosts: [a, b]}"
