given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: 1}}}
input: {file: ../pod.yaml}
cases:
  - name: denied-by-what-was-deleted
    then: [{delete: Pod/till}, {input: {file: ../pod.yaml}, expect: {denied: exceeded quota}}]
