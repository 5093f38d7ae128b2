nodes: {file: nodes.yaml}
input:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, labels: {app: web}}
  spec: {nodeSelector: {pool: work}, containers: [{name: web, image: web, resources: {requests: {cpu: 2}}}]}
cases:
  - name: placement
    given: {apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{name: other, image: other}]}}
    expect:
      events: [{of: Pod/web, type: Normal, reason: Scheduled, message: worker}]
      placement:
        - except: [Pod/other]
          fits: [worker]
          eviction: [{taint: "node.kubernetes.io/unreachable:NoExecute", after: 300s}, {taint: "team=a:NoExecute", after: 0s}]
  - name: cluster-options
    patch: {spec: {nodeSelector: null, hostPID: true, containers: [{name: web, image: web, resources: {limits: {v1.test/gpu: 1}}}]}}
    expect: {warnings: [PodSecurity], placement: [{pods: Pod/web, boundTo: [gpu]}]}
  - name: steps
    nodes: [{name: small, labels: {pool: work}, capacity: {cpu: 1}}]
    expect: {placement: [{pods: {labels: {app: web}}, count: 1, unschedulable: true, because: Insufficient cpu}]}
    then:
      - {nodes: [{name: large, labels: {pool: work}}], expect: {placement: [{boundTo: [large]}]}}
      - {pods: {target: Pod/web, phase: Succeeded}, expect: {objects: [{kind: Pod, status: {phase: Succeeded}}]}}
  - {name: must-fail, expect: {placement: [{fits: [worker, small]}], within: 5s}}
