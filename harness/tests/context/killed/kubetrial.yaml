description: Is killed while its operator holds a finalizer, and has made objects in every sort of place.
install:
  - file: ../../suites/conduct/install.yaml
  - file: ../strict/policy.yaml
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: leaflet, namespace: shop}}
  - process:
      command: [python3, -B, ../../suites/conduct/kennels.py]
      runs: Deployment/kennels
