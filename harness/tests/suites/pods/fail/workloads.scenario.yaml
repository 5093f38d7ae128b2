# `within` leaves time for every pod to settle, since the summary depends on it.
nodes: {file: ../nodes.yaml}
cases:
  - name: one-of-two-misses
    input:
      - file: ../job.yaml
      - {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {tolerations: [{key: team, operator: Exists}], containers: [{name: main, image: a}]}}
    expect: {placement: [{fits: [plain, reserved]}], within: 3s}
  - name: one-of-two-has-no-pod
    input:
      - file: ../pod.yaml
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: orphan}
        spec: {template: {spec: {serviceAccountName: nobody, restartPolicy: Never, containers: [{name: main, image: a}]}}}
    expect: {placement: [{fits: [plain]}], within: 3s}
  - name: refused-daemonset-does-not-run-nowhere
    namespace: {labels: {pod-security.kubernetes.io/enforce: restricted}}
    input: {file: ../daemonset.yaml}
    expect: {placement: [{fits: []}], within: 3s}
  - name: daemonset-with-no-pod
    input: [{file: ../pod.yaml}, {file: ../daemonset.yaml}]
    target: DaemonSet/logs
    patch: {spec: {template: {spec: {nodeSelector: {zone: north}}}}}
    expect: {placement: [{fits: [plain]}], within: 3s}
  - name: daemonset-is-not-yet-there
    input: {file: ../daemonset.yaml}
    expect: {placement: [{fits: []}], within: 3s}
  - name: quota-allows-only-one
    given: {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: 1}}}
    input: {file: ../deployment.yaml}
    expect: {placement: [{fits: [plain]}], within: 3s}
  - name: scaled-to-nothing
    input: {file: ../deployment.yaml}
    patch: {spec: {replicas: 0}}
    expect: {placement: [{fits: []}], within: 3s}
  - name: claim-is-not-yet-bound
    input: {file: ../statefulset.yaml}
    expect: {placement: [{count: 1, unschedulable: true}], within: 3s}
  - name: first-replica-only
    input: {file: ../statefulset.yaml}
    expect: {placement: [{count: 1}], within: 3s}
  - name: not-yet-available
    input: {file: ../deployment.yaml}
    expect: {conditions: [{type: Available, status: False}], within: 3s}
  - name: not-yet-scheduled
    input: {file: ../pod.yaml}
    expect: {objects: [{kind: Pod, spec: {nodeName: null}}], within: 3s}
  - name: not-yet-made
    input: {file: ../deployment.yaml}
    expect: {objects: [{kind: Deployment}], absent: [{kind: Pod}], within: 3s}
  - name: old-pods-hide-a-stuck-rollout
    input: {file: ../deployment.yaml}
    then:
      - update: {patch: {spec: {template: {spec: {nodeSelector: {zone: north}}}}}}
        expect: {placement: [{fits: [plain]}], within: 3s}
  - name: old-pods-hide-a-refused-rollout
    input: {file: ../deployment.yaml}
    expect: {placement: [{fits: [plain]}]}
    then:
      - update: {patch: {spec: {template: {spec: {serviceAccountName: nobody}}}}}
        expect: {placement: [{fits: [plain]}], within: 3s}
  - name: refusal-is-over
    input: {file: ../job.yaml}
    patch: {spec: {template: {spec: {serviceAccountName: late}}}}
    expect: {events: [{reason: FailedCreate}]}
    then:
      - input: {apiVersion: v1, kind: ServiceAccount, metadata: {name: late}}
        expect: {objects: [{kind: ServiceAccount}], absent: [{kind: Pod}], within: 3s}
  - name: paused-rollout
    input: {file: ../deployment.yaml}
    expect: {placement: [{fits: [plain]}]}
    then:
      - update: {patch: {spec: {paused: true, template: {spec: {tolerations: [{operator: Exists}]}}}}}
        expect: {placement: [{fits: [plain]}], within: 3s}
  - name: budget-before-its-pods
    input:
      - file: ../deployment.yaml
      - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: api}, spec: {selector: {matchLabels: {app: api}}, minAvailable: 1}}
    expect: {conditions: [{of: PodDisruptionBudget/api, type: DisruptionAllowed, status: False}], within: 3s}
  - name: endpoints-before-their-pods
    input:
      - file: ../deployment.yaml
      - {apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api}, ports: [{port: 80}]}}
    expect: {objects: [{kind: EndpointSlice, endpoints: []}], within: 3s}
  - name: cronjob-changed-since-its-run
    input: {file: ../cronjob.yaml}
    expect: {placement: [{fits: [plain]}]}
    then:
      - update: {patch: {spec: {jobTemplate: {spec: {template: {spec: {tolerations: [{operator: Exists}]}}}}}}}
        expect: {placement: [{fits: [plain]}], for: 100ms, within: 3s}
  - name: pending-pods-cannot-succeed
    input: {file: ../job.yaml}
    patch: {spec: {template: {spec: {nodeSelector: {zone: north}}}}}
    then: [{pods: {phase: Succeeded}, expect: {conditions: [{type: Complete, status: True}], within: 3s}}]
