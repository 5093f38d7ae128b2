given: {apiVersion: v1, kind: ConfigMap, metadata: {name: held, namespace: shop, finalizers: [pets.test/hold]}}
input: {file: ../../suites/conduct/kennel.yaml}
expect: {conditions: [{type: Ready, status: True}], for: 5m}
