# As people write one: most of these fields mean nothing to the model.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: notebooks}
spec:
  rayVersion: "2.46.0"
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 120}
  gcsFaultToleranceOptions:
    redisAddress: redis:6379
    redisPassword: {valueFrom: {secretKeyRef: {name: redis, key: password}}}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {dashboard-host: 0.0.0.0, num-cpus: "0"}
    template:
      spec:
        containers: [{name: ray, image: ray, ports: [{name: dashboard, containerPort: 8265}]}]
  workerGroupSpecs:
    - groupName: small
      replicas: 1
      minReplicas: 1
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          containers: [{name: ray, image: ray, resources: {requests: {cpu: 500m}}}]
