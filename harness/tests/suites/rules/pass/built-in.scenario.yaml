input: {file: ../pod.yaml}
cases:
  - name: wrong-type
    patch: {spec: {hostname: 1}}
    expect: {denied: {by: schema, message: cannot unmarshal number}}
  - name: pod-security
    namespace: {labels: {pod-security.kubernetes.io/enforce: restricted}}
    expect: {denied: {by: plugin, message: violates PodSecurity}}
  - name: pod-security-from-a-step
    input: {file: ../shelf.yaml}
    then:
      - update:
          target: Namespace/${{ namespace }}
          patch: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}
      - input: {file: ../pod.yaml}
        expect: {denied: violates PodSecurity}
  - name: quota
    given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: 1}}}
    then:
      - input: &second {apiVersion: v1, kind: Pod, metadata: {name: second}, spec: {containers: [{name: main, image: till}]}}
        expect: {denied: exceeded quota}
      - update: {target: ResourceQuota/one, patch: {spec: {hard: {pods: 2}}}}
      - input: *second
  - name: quota-is-freed
    given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: 1}}}
    then: [{delete: Pod/till}, {input: *second}, {delete: Pod/second}, {input: {file: ../pod.yaml}}]
  - name: quota-in-the-input
    input: [{file: ../pod.yaml}, {apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: 0}}}]
    expect: {denied: {of: Pod/till, message: exceeded quota}}
  - name: quota-on-a-custom-resource
    given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {count/shelves.shop.test: 0}}}
    input: {file: ../shelf.yaml}
    expect: {denied: exceeded quota}
  - name: limit-range
    input: *second
    then:
      - input: {apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, default: {cpu: 250m}}]}}
      - input: {file: ../pod.yaml}
        expect:
          objects: [{kind: Pod, metadata: {name: till}, spec: {containers: [{resources: {limits: {cpu: 250m}}}]}}]
  - name: what-a-pod-needs-comes-first
    input:
      - apiVersion: v1
        kind: Pod
        metadata: {name: till, namespace: annex}
        spec: {serviceAccountName: clerk, priorityClassName: urgent, runtimeClassName: boxed, containers: [{name: main, image: till}]}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: clerk, namespace: annex}}
      - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 70}
      - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: boxed}, handler: box}
      - {apiVersion: v1, kind: Namespace, metadata: {name: annex}}
    expect: {objects: [{kind: Pod, spec: {priority: 70}}]}
  - name: generated-name
    patch: {metadata: {name: null, generateName: till-}}
    expect: {objects: [{kind: Pod, metadata: {name: {$regex: "^till-.+"}}}]}
  - name: too-large-for-etcd
    input:
      command:
        - python3
        - -c
        - "print('{apiVersion: shop.test/v1, kind: Shelf, metadata: {name: big}, spec: {boards: 1, note: %s}}' % ('x' * 1700000))"
    expect: {denied: {by: schema, message: too large}}
  - name: escalation
    given:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: roles}
        rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create]}]
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: roles}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: roles}
        subjects: [{kind: User, name: bob}]
    as: {user: bob}
    input:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: more}
        rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
    expect: {denied: {by: rbac, message: not currently held}}
