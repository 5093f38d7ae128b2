input: {file: ../files/crate.yaml}
cases:
  - name: merges-and-creates
    then:
      - apply:
          - {apiVersion: yard.test/v1, kind: Crate, metadata: {name: one}, spec: {goods: [salt], weight: null}}
          - {apiVersion: yard.test/v1, kind: Crate, metadata: {name: two}, spec: {wood: elm}}
        expect:
          objects:
            - {kind: Crate, metadata: {name: one}, spec: {wood: oak, goods: {$exactly: [salt]}, weight: null}}
            - {kind: Crate, metadata: {name: two}}
  - name: twice
    then: [{apply: {file: ../files/crate.yaml}}, {expect: {objects: [{kind: Crate, $count: 1}]}}]
  - name: denied
    then: [{apply: {file: ../files/too-large.yaml}, expect: {denied: {of: each, by: cel}}}]
  - name: a-policy-acts-at-once-and-keeps-its-conditions
    then:
      - apply: {file: ../files/no-elm.yaml}
      - apply:
          apiVersion: admissionregistration.k8s.io/v1
          kind: ValidatingAdmissionPolicy
          metadata: {name: no-elm}
          spec: {validations: [{expression: "object.spec.wood != 'ash'", message: no ash}]}
      - {update: {target: Crate/one, patch: {spec: {wood: ash}}}, expect: {denied: no ash}}
      - apply: {apiVersion: yard.test/v1, kind: Crate, metadata: {name: spare}, spec: {wood: ash}}
