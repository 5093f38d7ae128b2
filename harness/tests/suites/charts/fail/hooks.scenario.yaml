input: {helm: {chart: ../shop}}
expect: {admitted: true}
cases:
  - name: account-comes-with-the-release
    input: {helm: {values: {job: {helm.sh/hook: pre-install}}}}
  - name: secret-is-heavier
    input:
      helm:
        values:
          job: {helm.sh/hook: pre-install}
          account: {helm.sh/hook: pre-install}
          secret: {helm.sh/hook: pre-install, helm.sh/hook-weight: "1"}
  - name: account-is-deleted-after-its-phase
    input:
      helm:
        values:
          job: {helm.sh/hook: post-install}
          account: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}
  - name: account-is-never-made
    input: {helm: {values: {job: {helm.sh/hook: post-install}, runAs: nobody}}}
  - name: suspended
    input: {helm: {values: {job: {helm.sh/hook: pre-install}, jobSpec: {suspend: true}}}}
  - name: pod-restarts
    input:
      helm:
        values:
          extra: "{apiVersion: v1, kind: Pod, metadata: {name: wait, annotations: {helm.sh/hook: post-install}}, spec: {containers: [{name: a, image: a}]}}"
  - name: secret-comes-with-the-upgrade
    then:
      - upgrade: {values: {job: {helm.sh/hook: pre-upgrade}, runAs: default}}
