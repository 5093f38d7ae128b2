description: A release has only what Helm would leave, and only if Helm would accept it.
nodes: [{name: worker}]
input: {helm: {chart: ../web}}
expect: {objects: [{kind: Deployment, status: {readyReplicas: 1}}], within: 3s}
cases:
  - name: secret-is-deleted-after-the-hook-that-shares-it
    input:
      helm:
        values:
          secret: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}
          job: {helm.sh/hook: pre-install}
  - name: secret-is-deleted-after-the-install
    input: {helm: {values: {secret: {helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded}}}}
  - name: account-is-a-hook-of-another-phase
    input: {helm: {values: {account: {helm.sh/hook: pre-delete}}}}
  - name: permission-is-a-deleted-hook
    input: {helm: {values: {binding: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}}}
    expect: {can: [{as: "system:serviceaccount:${{ namespace }}:web", verb: get, resource: pods}], within: 200ms}
  - name: crd-comes-with-the-upgrade
    expect: {admitted: true}
    then: [{upgrade: {values: {widget: {plain: "true"}}}}]
  - name: crd-in-the-templates-of-a-given-chart
    given: {helm: {chart: ../web, values: {widget: {plain: "true"}}}}
    input: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
