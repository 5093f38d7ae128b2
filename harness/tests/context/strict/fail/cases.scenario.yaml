description: The guard's refusal is never a denial, and somebody else's object is never the case's.
cases:
  - name: wrongly-admitted
    input: {file: ../../full-shelf.yaml}
    expect: {admitted: true}
  - name: their-namesake
    input: &note {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}
    expect: {conditions: [{of: Pod/till, type: Ready, status: True}], within: 100ms}
  - name: deletes-theirs
    input: *note
    then: [{delete: ClusterRole/shopkeeper, expect: {denied: will not}}]
  - name: labels-their-node
    input: *note
    then: [{update: {target: Node/theirs, patch: {metadata: {labels: {a: b}}}}}]
  - name: replaces-theirs
    given: {apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: shop}}
    input: *note
    expect: {admitted: true}
  - name: takes-their-namespace
    input: {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {a: b}}}
    expect: {admitted: true}
  - name: for-their-owner
    input:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: receipt
        namespace: shop
        ownerReferences: [{apiVersion: v1, kind: Pod, name: till, uid: theirs}]
    expect: {admitted: true}
