input: {file: ../shelf.yaml}
cases:
  - name: patch-changes-nothing
    patch: {spec: {boards: 3}}
    expect: {admitted: true}
  - name: update-changes-nothing
    then: [{update: {patch: {spec: {wood: oak}}}, expect: {admitted: true}}]
  - name: status-without-its-subresource
    then: [{update: {patch: {status: {phase: Built}}}}]
  - name: patch-cannot-be-applied
    then: [{update: {patch: [{op: remove, path: /spec/note}]}, expect: {denied: {code: 422}}}]
  - name: update-of-nothing
    then: [{update: {target: Shelf/cellar, patch: {spec: {boards: 9}}}, expect: {denied: {code: 404}}}]
  - name: delete-of-nothing
    then: [{delete: Shelf/cellar, expect: {absent: [{kind: Shelf, metadata: {name: cellar}}]}}]
  - name: update-of-what-was-refused
    patch: {spec: {boards: 9}}
    expect: {denied: tip over}
    then: [{update: {patch: {spec: {boards: 10}}}, expect: {denied: tip over}}]
  - name: unclear-target
    input: [{file: ../shelf.yaml}, {file: ../samples/small.yaml}]
    then: [{update: {patch: {spec: {boards: 4}}}}]
  - name: unclear-patch
    input: [{file: ../shelf.yaml}, {file: ../samples/small.yaml}]
    patch: {spec: {boards: 4}}
    expect: {admitted: true}
  - name: no-pods-to-finish
    then: [{pods: {phase: Succeeded}, expect: {within: 200ms, objects: [{kind: Shelf}], for: 10ms}}]
  - name: held-before
    then: [{input: {file: ../samples/small.yaml}, expect: {objects: [{kind: Shelf, metadata: {name: pantry}}]}}]
  - name: held-before-an-update
    then: [{update: {patch: {spec: {boards: 4}}}, expect: {objects: [{kind: Shelf, spec: {wood: oak}}]}}]
  - name: held-before-by-given
    given: {file: ../samples/small.yaml}
    expect: {objects: [{kind: Shelf}]}
