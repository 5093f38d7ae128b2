nodes: [{name: worker}]
input: {file: ../files/web.yaml}
cases:
  - name: ready-already
    then: [{pods: {ready: true}}]
  - name: unready-is-not-available
    then: [{pods: {ready: false}, expect: {conditions: [{type: Available, status: True}], for: 100ms, within: 2s}}]
  - name: no-such-subresource
    then: [{update: {subresource: resize, patch: {spec: {replicas: 1}}}}]
