description: The hook that updates the CRDs follows the release's placement. If it cannot run, Helm times out.
links: [https://github.com/open-policy-agent/gatekeeper/issues/1822]
nodes:
  - &infra {name: infra, labels: {pool: infra}, taints: ["dedicated=infra:NoSchedule"]}
  - {name: worker}
input:
  helm:
    chart: chart
    values: {subject: "${{ subject }}"}
cases:
  - name: default-values
    expect:
      placement: [{count: 2, fits: [worker]}]
  - name: every-node-tainted
    tags: [regression]
    nodes: [*infra]
    input: {helm: {values: {tolerations: &tolerations [{key: dedicated, value: infra, effect: NoSchedule}]}}}
    expect: &both-on-infra
      placement:
        - {pods: Deployment/gatekeeper-controller-manager, fits: [infra]}
        - {pods: Job/gatekeeper-update-crds-hook, fits: [infra]}
  - name: kept-off-the-workers
    tags: [regression]
    input: {helm: {values: {tolerations: *tolerations, nodeSelector: {pool: infra}}}}
    expect: *both-on-infra
  - name: hook-disabled
    input: {helm: {values: {tolerations: *tolerations, upgradeCRDs: {enabled: false}}}}
    expect:
      placement: [{fits: [infra, worker]}]
      absent: [{kind: Job}]
