expect: {denied: {message: {$regex: "."}}}
cases:
  - name: killed
    input: {command: [sh, -c, "echo no such wood >&2; kill -9 $$"]}
  - name: not-started
    input: {command: [no-such-program]}
  - name: not-started-by-a-shell
    input: {command: [sh, -c, no-such-program]}
  - name: refusal-on-standard-output
    input: {command: [sh, -c, "echo no such wood; exit 1"]}
  - name: prints-nothing
    input: {command: ["true"]}
    expect: {admitted: true}
  - name: given-refuses
    given: {command: [sh, -c, "echo no such wood >&2; exit 1"]}
    input: {file: ../shelf.yaml}
  - name: no-chart
    input: {helm: {chart: no-such-chart}}
  - name: no-file
    input: {file: no-such-file.yaml}
  - name: empty-glob
    input: {file: "../samples/*.toml"}
    expect: {admitted: true}
