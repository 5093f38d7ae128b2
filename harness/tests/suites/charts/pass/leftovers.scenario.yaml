nodes: [{name: worker}]
input: {helm: {chart: ../web}}
cases:
  - name: own-policy-spares-the-first-pods-and-denies-later-ones
    input: {helm: {values: {deny: pods}}}
    expect: {objects: [{kind: Deployment, status: {readyReplicas: 1}}]}
    then:
      - input: {apiVersion: v1, kind: Pod, metadata: {name: late}, spec: {containers: [{name: main, image: web}]}}
        expect: {denied: the namespace is frozen}
  - name: a-deployment-waits-for-its-runtime-class
    input: {helm: {values: {sandboxed: Deployment}}}
    expect: {placement: [{pods: Deployment/web, fits: [worker]}]}
  - name: a-deleted-hook-serves-only-the-pod-of-a-hook
    input:
      helm:
        chart: ../shop
        values:
          job: {helm.sh/hook: pre-install}
          account: &deleted {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-succeeded}
          secret: *deleted
    expect: {objects: [{kind: Pod, status: {phase: Running}}], absent: [{kind: Secret}, {kind: ServiceAccount}]}
  - name: a-hook-of-another-phase-spares-a-given-object
    given: {apiVersion: v1, kind: Secret, metadata: {name: db}}
    input: {helm: {values: {secret: {helm.sh/hook: pre-upgrade}}}}
    expect: {objects: [{kind: Deployment, status: {readyReplicas: 1}}]}
