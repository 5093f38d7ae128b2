input: {apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: shop, labels: {hooked: "true"}}}
expect: {admitted: true}
cases:
  - name: admin
  - name: impersonated
    as: {user: alice, groups: ["system:masters"]}
  - name: controller
    input: {file: ../web.yaml}
    patch: {spec: {template: {metadata: {labels: {hooked: "true"}}}}}
    expect: {conditions: [{type: ReplicaFailure, status: True, message: failed calling webhook}]}
  # The test creates that ConfigMap as another user, once it sees the Secret.
  - name: others-are-not-blocked
    input: {apiVersion: v1, kind: Secret, metadata: {name: ready, namespace: shop}}
    expect: {objects: [{kind: ConfigMap, metadata: {name: order, namespace: shop}}]}
