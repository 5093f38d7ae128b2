nodes: {file: ../nodes.yaml}
input: {file: ../pod.yaml}
cases:
  - name: fits-more
    expect: {placement: [{fits: [plain-0]}], within: 2s}
  - name: fits-fewer
    expect: {placement: [{fits: [plain, reserved]}], within: 2s}
  - name: runs-somewhere
    expect: {placement: [{fits: []}], within: 2s}
  - name: bound-to-only-one
    expect: {placement: [{boundTo: [plain]}], within: 2s}
  - name: other-count
    expect: {placement: [{count: 2}], within: 2s}
  - name: is-schedulable
    expect: {placement: [{unschedulable: true}], within: 2s}
  - name: other-cause
    patch: {spec: {nodeSelector: {zone: west}}}
    expect: {placement: [{unschedulable: true, because: Insufficient}], within: 2s}
  - name: other-eviction
    expect: {placement: [{eviction: [{taint: "node.kubernetes.io/not-ready:NoExecute", after: never}]}], within: 2s}
  - name: node-name
    patch: {spec: {nodeName: plain-0}}
    expect: {placement: [{fits: [plain-0]}], within: 2s}
  - name: other-scheduler
    patch: {spec: {schedulerName: other}}
    expect: {placement: [{fits: []}], within: 2s}
  - name: gated
    patch: {spec: {schedulingGates: [{name: shop.test/wait}]}}
    expect: {placement: [{unschedulable: true}], within: 2s}
  - name: bound-to-no-node
    patch: {spec: {nodeName: nowhere}}
    expect: {placement: [{pods: Pod/solo}], within: 2s}
  - name: sick-node-runs-nothing
    patch: {spec: {nodeName: sick}}
    expect: {conditions: [{type: Ready, status: True}], within: 500ms}
  - name: no-such-owner
    expect: {placement: [{pods: Job/solo, fits: []}], within: 500ms}
  - name: all-excepted
    expect: {placement: [{except: [Pod/solo], fits: [plain]}], within: 500ms}
  - name: exception-is-a-typo
    expect: {placement: [{except: [Pod/sollo], fits: [plain]}], within: 500ms}
  - name: no-workload
    input: [{apiVersion: v1, kind: ConfigMap, metadata: {name: solo}}]
    expect: {placement: [{fits: []}], within: 500ms}
  - name: event-of-another-reason
    expect: {events: [{reason: Scheduled, type: Warning}], within: 500ms}
  - name: event-of-an-earlier-step
    expect: {events: [{reason: Scheduled}]}
    then:
      - update: {patch: {metadata: {labels: {touched: "yes"}}}}
        expect: {events: [{reason: Scheduled}], within: 500ms}
  - name: event-of-a-namesake
    expect: {events: [{reason: Scheduled}]}
    then:
      - delete: Pod/solo
        expect: {absent: [{kind: Pod}]}
      - input: {apiVersion: v1, kind: Pod, metadata: {name: solo}, spec: {schedulerName: other, containers: [{name: main, image: solo}]}}
        expect: {events: [{reason: Scheduled}], within: 500ms}
  - name: event-of-given
    given: {file: ../pod.yaml}
    input: [{apiVersion: v1, kind: ConfigMap, metadata: {name: solo}}]
    expect: {events: [{reason: Scheduled}], within: 500ms}
