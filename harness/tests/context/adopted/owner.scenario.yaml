input: {file: ../web.yaml}
patch: {metadata: {name: owner, namespace: shop}}
expect:
  objects: [{kind: ConfigMap, metadata: {name: stock, namespace: shop, ownerReferences: [{name: owner}]}}]
then: [{delete: Deployment/owner}]
