nodes: {file: ../nodes.yaml}
cases:
  - name: every-kind
    input: [{file: ../deployment.yaml}, {file: ../statefulset.yaml}, {file: ../job.yaml}, {file: ../cronjob.yaml}, {file: ../daemonset.yaml}]
    expect:
      placement:
        - {except: [DaemonSet/logs], fits: [plain], count: 7}
        - {pods: DaemonSet/logs, fits: [plain, closed], boundTo: [plain, closed]}
  - name: daemonset-with-no-pod
    input: {file: ../daemonset.yaml}
    patch: {spec: {template: {spec: {nodeSelector: {kubernetes.io/os: windows}}}}}
    expect: {placement: [{fits: []}]}
  - name: daemonset-with-no-room
    input: {file: ../daemonset.yaml}
    patch:
      spec:
        template:
          spec:
            tolerations: [{key: team, operator: Exists}]
            containers: [{name: main, image: logs, resources: {requests: {cpu: 3}}}]
    expect: {placement: [{fits: [plain, closed], unschedulable: 1, because: Insufficient cpu}]}
  - name: replicas-repel-each-other
    input: {file: ../deployment.yaml}
    patch:
      spec:
        replicas: 3
        template:
          spec:
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: api}}}
    expect: {placement: [{fits: [plain], boundTo: [plain], unschedulable: 1, because: anti-affinity}]}
  - name: statefulset-is-stuck
    input: {file: ../statefulset.yaml}
    patch: {spec: {template: {spec: {containers: [{name: main, image: store, resources: {requests: {cpu: 20}}}]}}}}
    expect: {placement: [{count: 3, unschedulable: 1, boundTo: [plain]}]}
  - name: statefulset-runs-nowhere
    input: {file: ../statefulset.yaml}
    patch: {spec: {template: {spec: {nodeSelector: {zone: north}}}}}
    expect: {placement: [{fits: [], count: 1}]}
  - name: no-crowding
    input:
      - {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: &large {containers: [{name: main, image: a, resources: {requests: {cpu: 20}}}]}}
      - {apiVersion: v1, kind: Pod, metadata: {name: b}, spec: *large}
    expect: {placement: [{pods: Pod/a, fits: [plain]}, {pods: Pod/b, fits: [plain]}]}
  - name: critical-pods-in-kube-system
    input:
      - apiVersion: v1
        kind: Pod
        metadata: {name: a, namespace: kube-system}
        spec: &critical {priorityClassName: system-node-critical, containers: [{name: main, image: a, resources: {requests: {cpu: 20}}}]}
      - {apiVersion: v1, kind: Pod, metadata: {name: b, namespace: kube-system}, spec: *critical}
    expect: {placement: [{fits: [plain], boundTo: [plain]}]}
  - name: given-workload-is-selected-too
    given: {file: ../daemonset.yaml}
    input: {file: ../pod.yaml}
    expect: {placement: [{count: 4, boundTo: [plain, closed]}]}
  - name: follows-another-workload
    input:
      - apiVersion: v1
        kind: Pod
        metadata: {name: follower}
        spec:
          containers: [{name: main, image: follower}]
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: solo}}}]
      - file: ../pod.yaml
    expect: {placement: [{fits: [plain]}]}
  - name: beside-idle-workloads
    input:
      - file: ../pod.yaml
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: later}
        spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: main, image: later}]}}}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: parked}
        spec:
          replicas: 0
          selector: {matchLabels: {app: parked}}
          template: {metadata: {labels: {app: parked}}, spec: {containers: [{name: main, image: parked}]}}
    expect: {placement: [{pods: Pod/solo, fits: [plain]}]}
  - name: rollout
    input: {file: ../deployment.yaml}
    expect: {placement: [{fits: [plain]}]}
    then:
      - update: {patch: {spec: {template: {spec: {nodeSelector: {zone: west}, tolerations: [{key: team, operator: Exists}]}}}}}
        expect: {placement: [{fits: [reserved], boundTo: [reserved], count: 2}]}
      - update: {subresource: scale, patch: {spec: {replicas: 3}}}
        expect: {placement: [{count: 3}], conditions: [{type: Available, status: True}]}
      - update: {patch: {spec: {minReadySeconds: 0, revisionHistoryLimit: 3}}}
        expect: {conditions: [{type: Available, status: True}]}
      - delete: Deployment/api
        expect: {absent: [{kind: Pod}, {kind: ReplicaSet}]}
  - name: slow-to-become-available
    input: {file: ../deployment.yaml}
    patch: {spec: {minReadySeconds: 60}}
    expect: {placement: [{fits: [plain]}]}
  - name: job-fails
    input: {file: ../job.yaml}
    then:
      - pods: {phase: Failed}
        expect: {conditions: [{type: Failed, status: True, reason: BackoffLimitExceeded}]}
  - name: job-retries
    input: {file: ../job.yaml}
    patch: {spec: {backoffLimit: 2}}
    then:
      - pods: {phase: Failed}
      - pods: {phase: Failed}
      - pods: {phase: Failed}
        expect: {conditions: [{type: Failed, status: True}]}
  - name: job-runs-in-turns
    input: {file: ../job.yaml}
    patch: {spec: {completions: 3, parallelism: 2}}
    expect: {placement: [{fits: [plain]}]}
    then:
      - pods: {target: Job/migrate, phase: Succeeded}
        expect: {objects: [{kind: Job, status: {succeeded: 2}}]}
      - pods: {phase: Succeeded}
        expect: {conditions: [{type: Complete, status: True}]}
  - name: deleted-job-takes-its-pods
    input: {file: ../job.yaml}
    expect: {placement: [{count: 1}]}
    then: [{delete: Job/migrate, expect: {absent: [{kind: Pod}]}}]
  - name: pod-refused-is-settled
    namespace: {labels: {pod-security.kubernetes.io/enforce: restricted}}
    input: {file: ../deployment.yaml}
    expect: {conditions: [{type: ReplicaFailure, status: True, message: violates PodSecurity}]}
