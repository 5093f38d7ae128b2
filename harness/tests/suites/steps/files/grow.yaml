- update: {patch: {spec: {slots: 3}}}
  expect: {objects: [{kind: Crate, metadata: {namespace: "${{ namespace }}"}, spec: {slots: 3}}]}
