cases:
  - name: our-policy
    input: {file: ../../full-shelf.yaml}
    expect: {denied: {by: policy, message: at most 3 jars}}
  - name: their-crd
    input: {apiVersion: shop.test/v1, kind: Ware, metadata: {name: tea}, spec: {price: 0}}
    expect: {denied: {by: cel, message: nothing is free}}
  - name: the-install-has-started
    input: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}
    expect:
      objects:
        - {kind: ConfigMap, metadata: {name: note}}
        - {kind: Deployment, metadata: {name: web, namespace: default}, status: {availableReplicas: 1}}
  - name: runs-on-their-node
    input: {file: ../../web.yaml}
    expect:
      conditions: [{type: Available, status: True}]
      objects: [{kind: Pod, spec: {nodeName: theirs}}]
      events: [{reason: ScalingReplicaSet}]
    then:
      - update: {patch: {spec: {replicas: 2}}}
        expect: {placement: [{pods: Deployment/web, count: 2}]}
  - name: beside-theirs
    input: {apiVersion: v1, kind: ConfigMap, metadata: {name: leaflet, namespace: shop}}
    then:
      - update: {patch: {data: {tea: "2"}}}
        expect: {objects: [{kind: ConfigMap, metadata: {name: leaflet}, data: {tea: "2"}}], for: 200ms}
  - name: a-generated-name-beside-theirs
    input: {apiVersion: v1, kind: ConfigMap, metadata: {generateName: leaflet-, namespace: shop}}
    expect: {admitted: true}
  - name: cluster-wide
    input: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: cook}}
    then:
      - delete: ClusterRole/cook
        expect: {absent: [{kind: ClusterRole, metadata: {name: cook}}]}
  - name: a-quota
    given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {secrets: "0"}}}
    input: {apiVersion: v1, kind: Secret, metadata: {name: recipe}}
    expect: {denied: exceeded quota}
  - name: another-user
    input: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}
    as: guest
    expect: {denied: {by: rbac}}
