apiVersion: batch/v1
kind: Job
metadata: {name: gate, namespace: shop, annotations: {helm.sh/hook: pre-install}}
spec: {template: {spec: {restartPolicy: Never, tolerations: [{operator: Exists}], containers: [{name: gate, image: gate}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: batch}
spec: {schedulerName: other, containers: [{name: batch, image: batch}]}
---
{apiVersion: v1.test/v1, kind: Jar, metadata: {name: jam}}
