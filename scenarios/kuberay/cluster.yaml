apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  headGroupSpec:
    template:
      spec:
        containers: [{name: ray, image: ray}, {name: logs, image: fluent-bit}]
  workerGroupSpecs:
    - groupName: cpu
      replicas: 2
      template:
        spec:
          containers: [{name: ray, image: ray}]
    - groupName: gpu
      replicas: 1
      template:
        spec:
          containers: [{name: ray, image: ray, resources: {limits: {nvidia.com/gpu: 1}}}]
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
