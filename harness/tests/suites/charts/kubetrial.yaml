description: Charts are installed and upgraded as Helm would.
install:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {zone: east}}
  - helm: {chart: platform}
