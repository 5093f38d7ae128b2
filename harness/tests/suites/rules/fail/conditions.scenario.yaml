input: {file: ../shelf.yaml}
cases:
  - name: none
    expect: {conditions: [{type: Built, status: False}], within: 200ms}
  - name: none-is-not-not-true
    expect: {conditions: [{type: Built, status: {$not: "True"}}], within: 200ms}
  - name: keys-of-two-conditions
    then:
      - update:
          subresource: status
          patch: {status: {conditions: [{type: Built, status: "True", reason: Done}, {type: Level, status: "True", reason: Wobbly}]}}
        expect: {conditions: [{type: Built, reason: Wobbly}], within: 200ms}
  - name: of-the-wrong-object
    given: {file: ../samples/small.yaml}
    then:
      - update: {target: Shelf/small, subresource: status, patch: {status: {conditions: [{type: Built, status: "True"}]}}}
        expect: {conditions: [{of: Shelf/pantry, type: Built}], within: 200ms}
  - name: of-nothing
    expect: {conditions: [{of: Shelf/cellar, type: Built}], within: 200ms}
  - name: condition-is-behind
    then:
      - update: {subresource: status, patch: {status: {conditions: [{type: Built, status: "True", observedGeneration: 1}]}}}
      - update: {patch: {spec: {boards: 4}}}
        expect: {conditions: [{type: Built, status: True}], for: 50ms, within: 200ms}
  - name: status-is-behind
    then:
      - update: {subresource: status, patch: {status: {observedGeneration: 1, conditions: [{type: Built, status: "True"}]}}}
      - update: {patch: {spec: {boards: 4}}}
        expect: {conditions: [{type: Built, status: True}], for: 50ms, within: 200ms}
  - name: no-generation
    then:
      - update: {subresource: status, patch: {status: {conditions: [{type: Built, status: "True"}]}}}
      - update: {patch: {spec: {boards: 4}}}
        expect: {conditions: [{type: Built, status: True}]}
  - name: generation-did-not-move
    then:
      - update: {subresource: status, patch: {status: {conditions: [{type: Built, status: "True", observedGeneration: 1}]}}}
      - update: {patch: {metadata: {annotations: {paused: "true"}}}}
        expect: {conditions: [{type: Built, status: True}]}
  - name: status-as-an-object-is-behind
    then:
      - update: {subresource: status, patch: {status: {observedGeneration: 1, phase: Built}}}
      - update: {patch: {spec: {boards: 4}}}
        expect: {objects: [{kind: Shelf, status: {phase: Built}}], within: 200ms}
  - name: of-which-object
    input: [{file: ../shelf.yaml}, {file: ../samples/small.yaml}]
    expect: {conditions: [{type: Built}], within: 200ms}
