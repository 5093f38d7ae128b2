input: {file: ../shelf.yaml}
cases:
  - name: schema
    patch: {spec: {wood: elm}}
    expect: {denied: {by: schema, field: spec.wood, reason: FieldValueNotSupported, code: 422}}
  - name: cel
    patch: {spec: {boards: 9}}
    expect: {denied: {by: cel, field: spec, message: tip over}}
  - name: cel-with-its-own-reason
    patch: {spec: {boards: 7}}
    expect: {denied: {by: cel, field: spec.note, reason: FieldValueRequired}}
  - name: cel-at-the-root
    patch: {metadata: {name: floor}}
    expect: {denied: {by: cel, message: the floor is no shelf}}
  - name: policy
    patch: {metadata: {name: attic}}
    expect: {denied: {by: policy, message: nothing goes in the attic}}
  - name: policy-sees-the-namespace
    namespace: {annotations: {closed: "1"}}
    expect: {denied: this shop is closed}
  - name: policy-sees-the-groups
    as: {user: ann, groups: [visitors, "system:masters"]}
    expect: {denied: {by: policy, code: 403, reason: Forbidden, message: visitors only look}}
  - name: strict
    patch: {spec: {bords: 1}}
    expect: {denied: {by: strict, field: spec.bords}}
  - name: rbac
    as: {user: ann}
    expect: {denied: {by: rbac, code: 403}}
  - name: crashed-rule
    patch: {spec: {door: {}}}
    expect: {denied: {by: error, message: no such key}}
  - name: crashed-policy
    patch: {metadata: {name: odd}}
    expect: {denied: {by: error, message: no such key}}
  - name: one-of-several
    input: [{file: ../samples/more/too-tall.yaml}, {file: ../shelf.yaml}]
    expect:
      denied: {of: Shelf/too-tall, message: tip over}
      objects: [{kind: Shelf, metadata: {name: pantry}}]
  - name: twice
    patch: {spec: {boards: 9}}
    expect: {denied: tip over}
    then:
      - input: {file: ../samples/more/too-tall.yaml}
        expect: {denied: tip over}
      - input: {file: ../shelf.yaml}
  - name: with-a-warning
    strict: false
    patch: {spec: {boards: 9, bords: 1}}
    expect: {denied: tip over, warnings: [bords]}
