nodes: [{name: old}]
given: {file: ../files/budget.yaml}
input: {file: ../files/web.yaml}
cases:
  - name: blocked
    then: [{drain: old}]
  - name: blocked-only-for-a-moment
    then: [{nodes: [{name: new}]}, {drain: old, expect: {denied: disruption budget}}]
  - name: empty-node
    then: [{nodes: [{name: new}]}, {drain: new}]
