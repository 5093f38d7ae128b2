input: {apiVersion: v1, kind: ConfigMap, metadata: {name: solo}}
expect: {conditions: [{of: Node/first, type: Ready}], for: 100ms, within: 200ms}
