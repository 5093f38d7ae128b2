input: {file: ../shelf.yaml}
cases:
  - name: none
    expect: {warnings: []}
  - name: quotes-and-commas
    patch: {spec: {boards: 0}}
    expect: {warnings: ['with "no" boards, holds nothing']}
  - name: two
    strict: false
    patch: {spec: {boards: 0, bords: 1}}
    expect: {warnings: [bords, holds nothing]}
  - name: not-those-of-given
    given: {apiVersion: shop.test/v1, kind: Shelf, metadata: {name: bare}, spec: {boards: 0}}
    expect: {warnings: []}
  - name: of-an-update
    then:
      - update: {patch: {spec: {boards: 0}}}
        expect: {warnings: [holds nothing]}
      - update: {patch: {spec: {boards: 1}}}
        expect: {warnings: []}
