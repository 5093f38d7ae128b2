input: {file: ../files/crate.yaml}
cases:
  - name: already-true
    then: [{apply: {file: ../files/crate.yaml}, expect: {objects: [{kind: Crate, spec: {wood: oak}}]}}]
  - name: condition-already-true
    then:
      - update: {subresource: status, patch: {status: {conditions: [{type: Ready, status: "True"}]}}}
      - apply: {apiVersion: yard.test/v1, kind: Crate, metadata: {name: one}, spec: {wood: elm}}
        expect: {conditions: [{type: Ready, status: True}]}
  - name: typo
    then: [{apply: {apiVersion: yard.test/v1, kind: Crate, metadata: {name: one}, spec: {wod: elm}}}]
  - name: a-lone-expect
    then: [{expect: {objects: [{kind: Crate, spec: {wood: elm}}], within: 200ms}}]
