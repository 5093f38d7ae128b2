nodes: [{name: shop, labels: {tenant: shop}}]
input: {apiVersion: v1, kind: ConfigMap, metadata: {name: solo}}
expect: {placement: [{fits: [shop]}], within: 200ms}
