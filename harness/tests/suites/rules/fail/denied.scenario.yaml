input: {file: ../shelf.yaml}
cases:
  - name: admitted
    expect: {denied: tip over}
  - name: not-admitted
    patch: {spec: {boards: 9}}
    expect: {admitted: true}
  - name: implied-admission
    patch: {spec: {boards: 9}}
    expect: {warnings: []}
  - name: other-validator
    patch: {spec: {boards: 9}}
    expect: {denied: {by: policy}}
  - name: other-code
    patch: {spec: {boards: 9}}
    expect: {denied: {code: 403}}
  - name: keys-of-two-causes
    patch: {spec: {boards: -1, wood: elm}}
    expect: {denied: {field: spec.boards, message: supported values}}
  - name: echoed-value
    patch: {spec: {wood: the shelf would tip over}}
    expect: {denied: tip over}
  - name: own-name
    patch: {spec: {boards: 9}}
    expect: {denied: pantry}
  - name: rules-not-checked
    patch: {spec: {wood: elm}}
    expect: {denied: rules were not checked}
  - name: crashed-rule
    patch: {spec: {door: {}}}
    expect: {denied: pink doors are sold out}
  - name: crashed-policy
    patch: {metadata: {name: odd}}
    expect: {denied: {by: policy}}
  - name: unknown-field
    patch: {spec: {boardss: 9}}
    expect: {denied: spec.boards}
  - name: no-rights
    as: {user: ann}
    expect: {denied: {code: 403}}
  - name: unknown-kind
    patch: {kind: Shelve}
    expect: {denied: {code: 404}}
  - name: unknown-version
    patch: {apiVersion: shop.test/v2}
    expect: {denied: {code: 404}}
  - name: name-taken
    given: {file: ../shelf.yaml}
    expect: {denied: {code: 409}}
  - name: name-taken-is-not-admitted
    given: {file: ../shelf.yaml}
    expect: {admitted: true}
  - name: name-twice-in-the-input
    input: [{file: ../shelf.yaml}, {file: ../shelf.yaml}]
    expect: {admitted: true}
  - name: missing-parameter
    namespace: {labels: {ceiling: low}}
    expect: {denied: {by: policy}}
  - name: given-is-refused
    given: {file: ../samples/more/too-tall.yaml}
    expect: {denied: tip over}
  - name: given-has-a-typo
    given: {apiVersion: shop.test/v1, kind: Shelf, metadata: {name: other}, spec: {boards: 1, bords: 1}}
    expect: {admitted: true}
  - name: several-without-of
    input: [{file: ../samples/more/too-tall.yaml}, {file: ../shelf.yaml}]
    expect: {denied: tip over}
  - name: another-is-refused-too
    input:
      - file: ../samples/more/too-tall.yaml
      - {apiVersion: shop.test/v1, kind: Shelf, metadata: {name: attic}, spec: {boards: 1}}
    expect: {denied: {of: Shelf/too-tall, message: tip over}}
  - name: observations-count-too
    patch: {spec: {boards: 9}}
    expect: {denied: tip over, objects: [{kind: Shelf, metadata: {name: no-such-shelf}}], within: 200ms}
  - name: warnings-count-too
    patch: {spec: {boards: 9}}
    expect: {denied: tip over, warnings: [unheard]}
  - name: step-without-expect
    then: [{update: {patch: {spec: {boards: 9}}}}]
  - name: first-step-without-expect
    patch: {spec: {boards: 9}}
    then: [{input: {file: ../samples/small.yaml}, expect: {admitted: true}}]
