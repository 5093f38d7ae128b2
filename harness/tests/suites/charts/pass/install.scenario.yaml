input: {helm: {chart: ../shop}}
cases:
  - name: the-suites-chart-sees-the-cluster
    expect:
      objects:
        - {kind: ConfigMap, metadata: {name: platform, namespace: default}, data: {zone: east, hasRemovedApi: "false"}}
        - {kind: ConfigMap, metadata: {name: release-settings}}
  - name: lookup-finds-what-is-given
    given: {apiVersion: v1, kind: Secret, metadata: {name: owner}, stringData: {name: ada}}
    input:
      helm:
        values:
          extra: |
            {apiVersion: v1, kind: Secret, metadata: {name: copy}, data: {{ (lookup "v1" "Secret" .Release.Namespace "owner").data | toJson }} }
    expect: {objects: [{kind: Secret, metadata: {name: copy}, stringData: {name: ada}}]}
  - name: a-hook-comes-after-what-it-needs
    nodes: [{name: worker}]
    input:
      helm:
        values:
          job: {helm.sh/hook: pre-install}
          account: &early {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-succeeded}
          secret: *early
    expect: {placement: [{pods: Job/seed, fits: [worker]}]}
  - name: a-hook-of-another-phase-is-there-too
    nodes: [{name: worker}]
    input: {helm: {values: {job: {helm.sh/hook: pre-delete}}}}
    expect: {placement: [{pods: Job/seed, fits: [worker]}]}
  - name: server-side-apply-refuses-a-repeated-port
    input:
      helm:
        values:
          extra: "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a, ports: [{containerPort: 80}, {containerPort: 80}]}]}}"
    expect: {denied: {of: Pod/web, by: schema, message: duplicate entries}}
