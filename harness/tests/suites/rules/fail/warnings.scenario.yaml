input: {file: ../shelf.yaml}
cases:
  - name: missing
    expect: {warnings: [holds nothing]}
  - name: only-one-of-two
    patch: {spec: {boards: 0}}
    expect: {warnings: [holds nothing, unheard]}
  - name: of-the-first-object
    input: [{apiVersion: shop.test/v1, kind: Shelf, metadata: {name: bare}, spec: {boards: 0}}, {file: ../shelf.yaml}]
    expect: {warnings: []}
  - name: of-an-earlier-step
    patch: {spec: {boards: 0}}
    then: [{update: {patch: {spec: {boards: 1}}}, expect: {warnings: [holds nothing]}}]
