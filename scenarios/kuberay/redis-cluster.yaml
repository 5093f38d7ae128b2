# Invalid as it stands: the head is pointed at Redis, but fault tolerance is off.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
          - {name: ray, image: ray, env: [{name: RAY_REDIS_ADDRESS, value: "redis:6379"}]}
