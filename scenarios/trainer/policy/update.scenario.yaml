description: The policy need not watch updates, because the CRD lets only the metadata change.
input: {file: ../job.yaml}
then:
  - update: {patch: {metadata: {labels: {team: vision}}}}
    expect: {handled: true}
  - update:
      patch: [{op: add, path: /spec/parameters/-, value: {name: seed, searchSpace: {categorical: {choices: ["1"]}}}}]
    expect:
      denied: {by: cel, field: spec, message: immutable}
