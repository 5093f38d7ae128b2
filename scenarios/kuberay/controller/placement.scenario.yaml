description: Each group's pods carry its template's tolerations, so only GPU workers reach GPU nodes.
nodes:
  - {name: general}
  - {name: gpu, taints: ["nvidia.com/gpu=present:NoSchedule"], capacity: {nvidia.com/gpu: 2}}
input: {file: ../cluster.yaml}
cases:
  - name: each-group-in-its-place
    expect:
      handled: true
      placement:
        - {pods: {labels: {ray.io/node-type: head}}, count: 1, fits: [general]}
        - {pods: {labels: {ray.io/node-type: worker, ray.io/group: cpu}}, count: 2, fits: [general]}
        - {pods: &gpu-workers {labels: {ray.io/node-type: worker, ray.io/group: gpu}}, count: 1, fits: [gpu]}
  - name: toleration-forgotten
    patch: [{op: remove, path: /spec/workerGroupSpecs/1/template/spec/tolerations}]
    expect:
      handled: true
      placement: [{pods: *gpu-workers, count: 1, unschedulable: true, because: "nvidia.com/gpu=present:NoSchedule"}]
  - name: scaled
    expect:
      handled: true
      placement: [{pods: RayCluster/ray, count: 4, boundTo: [general, gpu]}]
    then:
      - update: {patch: [{op: replace, path: /spec/workerGroupSpecs/1/replicas, value: 3}]}
        expect:
          handled: true
          placement: [{pods: *gpu-workers, count: 3, unschedulable: 1, because: Insufficient nvidia.com/gpu}]
      - update: {patch: [{op: replace, path: /spec/workerGroupSpecs/1/replicas, value: 0}]}
        expect:
          handled: true
          placement: [{pods: RayCluster/ray, count: 3, boundTo: [general]}]
