description: Every group needs a container. The schema does not ask for one, and the operator crashed without.
links: [https://github.com/ray-project/kuberay/pull/2749]
input: {file: ../cluster.yaml}
expect: {admitted: true}
cases:
  - name: one-each
    patch: &drop-sidecar [{op: remove, path: /spec/headGroupSpec/template/spec/containers/1}]
  - name: no-worker-groups
    patch: {spec: {workerGroupSpecs: null}}
  - name: empty-head
    tags: [regression]
    patch: &empty-head {spec: {headGroupSpec: {template: {spec: {containers: []}}}}}
    expect: &head-denied
      denied: {by: webhook, message: headGroupSpec should have at least one container}
  - name: empty-second-group
    tags: [regression]
    patch: &empty-group [{op: replace, path: /spec/workerGroupSpecs/1/template/spec/containers, value: []}]
    expect: &group-denied
      denied: {by: webhook, message: worker group gpu should have at least one container}
  - name: empty-group-of-no-replicas
    tags: [regression]
    patch: [{op: add, path: /spec/workerGroupSpecs/-, value: {groupName: spare, replicas: 0, template: {}}}]
    expect:
      denied: {by: webhook, message: worker group spare should have at least one container}
  - name: emptied-later
    tags: [regression]
    then:
      - update: {patch: *drop-sidecar}
      - update: {patch: *empty-head}
        expect: *head-denied
      - update: {patch: *empty-group}
        expect: *group-denied
