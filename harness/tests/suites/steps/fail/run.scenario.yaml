input: {file: ../files/crate.yaml}
cases:
  - name: exit-code
    then: [{run: {command: [sh, -c, "echo out of nails >&2; exit 4"]}}]
  - name: should-fail
    then: [{run: {command: [sh, -c, "exit 0"]}, expect: {exitCode: {$not: 0}}}]
  - name: missing-program-is-no-failure-to-expect
    then: [{run: {command: [sh, -c, no-such-program]}, expect: {exitCode: {$not: 0}}}]
  - name: other-stream
    then: [{run: {command: [sh, -c, "echo packed >&2"]}, expect: {stdout: packed}}]
  - name: timeout
    then: [{run: {command: [sh, -c, "echo still packing; sleep 60"], timeout: 2s}}]
  - name: secret-that-it-made
    then:
      - run:
          command: [python3, ../files/api.py, POST, "/api/v1/namespaces/${{ namespace }}/secrets"]
          stdin: {metadata: {name: key}, stringData: {key: open sesame}}
        expect: {stdout: {$not: Opaque}}
  - name: already-true
    then: [{run: {command: [sh, -c, "exit 0"]}, expect: {absent: [{kind: Job}], within: 200ms}}]
