description: Pods that outlive an update say nothing of where the new template fits or stays.
nodes: [{name: plain}, {name: gpu, taints: ["gpu:NoSchedule"]}]
patch: {spec: {template: {spec: {tolerations: [{key: gpu, operator: Exists}]}}}}
cases:
  - name: paused-deployment
    input: {file: ../../pods/deployment.yaml}
    then:
      - update: {patch: {spec: {paused: true, template: {spec: {tolerations: null}}}}}
        expect: {placement: [{fits: [plain, gpu]}], within: 1500ms}
  - name: stateful-set
    input: {file: ../../pods/statefulset.yaml}
    patch: {spec: {replicas: 1, template: {spec: {tolerations: [{key: gpu, operator: Exists}]}}}}
    then:
      - update: {patch: &on-delete {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}, template: {spec: {tolerations: null}}}}}
        expect: {placement: [{fits: [plain, gpu]}], within: 1500ms}
  - name: eviction-of-a-daemon-set
    input: {file: ../../pods/daemonset.yaml}
    then:
      - update: {patch: *on-delete}
        expect: {placement: [{eviction: [{taint: "gpu:NoExecute", after: never}]}], within: 1500ms}
  - name: replica-set
    input: {file: ../../pods/deployment.yaml}
    patch: {kind: ReplicaSet, spec: {template: {spec: {tolerations: [{key: gpu, operator: Exists}]}}}}
    then:
      - update: {patch: {spec: {template: {spec: {tolerations: null}}}}}
        expect: {placement: [{fits: [plain, gpu]}], within: 1500ms}
  - name: stuck-rollout
    input: {file: ../../pods/deployment.yaml}
    then:
      - update: {patch: {spec: {template: {spec: {tolerations: null, nodeSelector: {kubernetes.io/hostname: gpu}}}}}}
        expect: {placement: [{fits: [plain, gpu], unschedulable: 1, count: 3}], within: 2s}
