input: {helm: {chart: ../shop}}
cases:
  - name: each-is-laid-over-the-last
    then:
      - upgrade: {values: {colour: blue}}
      - upgrade: {}
        expect: {objects: [{kind: ConfigMap, metadata: {name: release-settings}, data: {colour: blue, revision: "3"}}]}
  - name: to-another-chart
    input: {helm: {values: {colour: green}}}
    then:
      - upgrade: {chart: ../shop-2}
        expect: {objects: [{kind: ConfigMap, data: {chart: 2.0.0, colour: green, revision: null}}]}
  - name: one-of-two-releases
    input: [{helm: {chart: ../shop, release: left}}, {helm: {chart: ../shop, release: right}}]
    then:
      - upgrade: {release: right, values: {colour: blue}}
        expect:
          objects:
            - {kind: ConfigMap, metadata: {name: left-settings}, data: {colour: red}}
            - {kind: ConfigMap, metadata: {name: right-settings}, data: {colour: blue}}
  - name: a-hook-runs-again
    nodes: [{name: worker}]
    input: {helm: {values: {job: {helm.sh/hook: "post-install,pre-upgrade"}}}}
    then:
      - upgrade: {values: {colour: blue}}
        expect:
          objects: [{kind: Job, spec: {template: {spec: {containers: [{image: "seed:blue"}]}}}}]
          placement: [{pods: Job/seed, fits: [worker], count: 1}]
  - name: a-job-that-is-no-hook-cannot-change
    input: {helm: {values: {job: {plain: "true"}}}}
    then:
      - upgrade: {values: {colour: blue}}
        expect: {denied: {of: Job/seed, message: field is immutable}}
  - name: a-refused-upgrade-leaves-the-values
    then:
      - upgrade: {values: {colour: ""}}
        expect: {denied: {by: command, message: choose a colour}}
      - upgrade: {}
        expect: {objects: [{kind: ConfigMap, data: {colour: red}}]}
  - name: removes-one-object-and-leaves-another
    input: {helm: {values: {extra: "{apiVersion: v1, kind: Secret, metadata: {name: old}}"}}}
    then:
      - upgrade: {values: {extra: ""}}
        expect: {absent: [{kind: Secret, metadata: {name: old}}]}
      - upgrade: {}
        expect: {objects: [{kind: ConfigMap, data: {colour: red}}]}
