input: {helm: {chart: ../shop}}
expect: {admitted: true}
cases:
  - name: does-not-render
    input: {helm: {values: {colour: ""}}}
  - name: missing-dependency
    input: {helm: {chart: ../needy}}
  - name: upgrade-is-refused
    input:
      helm:
        values:
          extra: "{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {colour: {{ .Values.colour }} } }"
    then:
      - upgrade: {values: {colour: blue}}
  - name: upgrade-changes-something-else
    then:
      - upgrade: {values: {colour: blue}}
        expect: {objects: [{kind: ConfigMap, data: {colour: red}}], within: 1s}
  - name: upgrade-takes-over-no-strangers-object
    given: {apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}
    then:
      - upgrade: {values: {extra: "{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}"}}
  - name: upgrade-removes-what-was-never-there
    then:
      - upgrade: {values: {colour: blue}}
        expect: {absent: [{kind: ConfigMap, metadata: {name: misspelt}}], within: 1s}
