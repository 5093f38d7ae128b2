input: {file: ../kennel.yaml}
expect: &handled {handled: true, within: 3s}
cases:
  - {name: panic, patch: {spec: {fault: panics}}, expect: {admitted: true}}
  - {name: panic-that-names-no-case, patch: {spec: {fault: panics-namelessly}}, expect: {admitted: true}}
  - {name: forbidden, patch: {spec: {fault: needs-rights}}}
  - {name: silent-failure, patch: {spec: {fault: keeps-quiet, sign: Beware!}}}
  - {name: silent-failure-of-pods, patch: {spec: {fault: walker-has-no-account}}}
  - {name: hot-loop, patch: {spec: {fault: spins}}}
  - {name: ignored, patch: {spec: {fault: ignores}}}
  - name: stuck-delete
    patch: {spec: {fault: holds-on}}
    expect: {handled: true}
    then: [{delete: Kennel/yard, expect: *handled}]
  - name: leftover
    patch: {spec: {fault: forgets-licence}}
    expect: {handled: true}
    then: [{delete: Kennel/yard, expect: *handled}]
