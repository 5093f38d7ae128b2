description: Each case takes the same names, and leaves them hard to remove.
input:
  - {apiVersion: shop.test/v1, kind: Aisle, metadata: {name: dairy, finalizers: [shop.test/hold]}}
  - {apiVersion: shop.test/v1, kind: Shelf, metadata: {name: milk, namespace: store, finalizers: [shop.test/hold]}, spec: {boards: 1}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: default}}
expect:
  objects: [{kind: Aisle, metadata: {name: dairy}}]
  absent: [{kind: Aisle, metadata: {name: {$not: dairy}}}]
cases:
  - name: first
  - name: second
  - name: third
