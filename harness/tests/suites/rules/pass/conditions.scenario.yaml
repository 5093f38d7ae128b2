input: {file: ../shelf.yaml}
cases:
  - name: current
    then:
      - update:
          subresource: status
          patch:
            status:
              observedGeneration: 1
              conditions: [{type: Level, status: "False", reason: Wobbly, message: one leg is short}, {type: Built, status: "True"}]
        expect:
          conditions: [{type: Built, status: True}, {type: Level, status: False, reason: Wobbly, message: leg}]
          for: 100ms
          quiet: 100ms
  - name: of-another-object
    given: {file: ../samples/small.yaml}
    then:
      - update: {target: Shelf/small, subresource: status, patch: {status: {conditions: [{type: Built, status: "True"}]}}}
        expect: {conditions: [{of: Shelf/small, type: Built, status: True}]}
  - name: held-before-and-still-holds
    then:
      - update: {subresource: status, patch: {status: {conditions: [{type: Built, status: "True"}]}}}
      - update: {patch: {spec: {boards: 4}}}
        expect: {conditions: [{type: Built, status: True}], for: 100ms}
