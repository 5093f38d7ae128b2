input: {file: ../shelf.yaml}
cases:
  - name: merge-patch
    then: [{update: {patch: {spec: {boards: 4}}}, expect: {objects: [{kind: Shelf, spec: {boards: 4, wood: oak}}]}}]
  - name: json-patch
    then:
      - update: {patch: [{op: remove, path: /spec/wood}]}
        expect: {objects: [{kind: Shelf, spec: {wood: null}}]}
  - name: transition-rule
    then:
      - update: {patch: {spec: {wood: ash}}}
        expect: {denied: {by: cel, field: spec.wood}, objects: [{kind: Shelf, spec: {wood: oak}}]}
  - name: strict-update
    then:
      - update: {patch: {spec: {bords: 1}}}
        expect: {denied: {by: strict, message: spec.bords}}
      - update: {patch: {spec: {bords: 1, boards: 2}}}
        strict: false
        expect: {warnings: [spec.bords]}
  - name: replace
    then:
      - update: {with: {apiVersion: shop.test/v1, kind: Shelf, metadata: {name: pantry}, spec: {boards: 5}}}
        expect: {objects: [{kind: Shelf, spec: {$exactly: {boards: 5, depth: 30}}}]}
      - update: {with: {apiVersion: shop.test/v1, kind: Shelf, metadata: {name: pantry}, spec: {boards: 9}}}
        expect: {denied: {by: cel, message: tip over}}
  - name: replace-with-the-same
    description: Unlike an empty patch, this is no slip; rules run on it.
    then: [{update: {with: {file: ../shelf.yaml}}, expect: {admitted: true}}]
  - name: scale
    then:
      - update: {subresource: scale, patch: {spec: {replicas: 9}}}
        expect: {denied: {by: cel, message: tip over}}
      - update: {subresource: scale, patch: {spec: {replicas: 6}}}
        expect: {objects: [{kind: Shelf, spec: {boards: 6}}]}
  - name: target-from-given
    given: {file: ../samples/small.yaml}
    then:
      - update: {target: Shelf/small, patch: {spec: {boards: 2}}}
        expect: {objects: [{kind: Shelf, metadata: {name: small}, spec: {boards: 2}}]}
      - update: {patch: {spec: {boards: 4}}}
        expect: {objects: [{kind: Shelf, metadata: {name: pantry}, spec: {boards: 4}}]}
  - name: delete-and-make-again
    then:
      - delete: Shelf/pantry
        expect: {absent: [{kind: Shelf}]}
      - input: {file: ../shelf.yaml}
        expect: {objects: [{kind: Shelf, metadata: {generation: 1}}]}
      - update: {patch: {spec: {boards: 4}}}
  - name: delete-does-not-wait
    patch: {metadata: {finalizers: [shop.test/hold]}}
    then:
      - delete: Shelf/pantry
        expect: {objects: [{kind: Shelf, metadata: {deletionTimestamp: {$not: null}}}]}
      - update: {patch: {metadata: {finalizers: null}}}
        expect: {absent: [{kind: Shelf}], for: 100ms}
  - name: as-is-for-one-step
    given:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: builder}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: builder}
        subjects: [{kind: Group, name: builders}]
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: builder}
        rules: [{apiGroups: [shop.test], resources: [shelves], verbs: [create]}]
    as: &builder {user: ann, groups: [builders]}
    then:
      - {delete: Shelf/pantry, as: *builder, expect: {denied: {by: rbac}}}
      - {update: {patch: {spec: {boards: 4}}}, as: *builder, expect: {denied: {by: rbac}}}
      - delete: RoleBinding/builder
      - {input: {file: ../samples/small.yaml}, as: *builder, expect: {denied: {by: rbac}}}
  - name: patch-with-a-target
    input: [{file: ../shelf.yaml}, {file: ../samples/small.yaml}]
    target: Shelf/small
    patch: {spec: {boards: 9}}
    expect: {denied: {of: Shelf/small, message: tip over}}
