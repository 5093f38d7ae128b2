cases:
  # Its pod can never be scheduled, and its own claim is no conflict: neither in an update, nor after a deletion.
  - name: own-claim
    input: {file: stateful-set.yaml}
    then:
      - update: {patch: {spec: {replicas: 2}}}
      - delete: StatefulSet/cache
      - expect: {objects: [{kind: PersistentVolumeClaim, metadata: {name: data-cache-0}}]}
      - input: {file: stateful-set.yaml}
        expect: {admitted: true}
  - name: claim-is-removed-with-its-set
    input: {file: stateful-set.yaml}
    patch: {metadata: {name: queue}}
    then: [{update: {patch: {spec: {replicas: 2}}}}]
  - name: other-selector
    input: {file: ../web.yaml}
    patch: {metadata: {namespace: shop}}
    expect: {conditions: [{type: Available, status: True}]}
  - name: denied-by-the-server
    input: {file: ../web.yaml}
    patch: {metadata: {namespace: shop}, spec: {replicas: -1}}
    expect: {denied: {field: spec.replicas}}
