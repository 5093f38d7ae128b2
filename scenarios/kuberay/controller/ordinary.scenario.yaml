description: An ordinary RayCluster is stored whole, gets its pods, and takes them along when it is deleted.
input: {file: ../ordinary-cluster.yaml}
expect:
  handled: true
  objects:
    - kind: RayCluster
      spec: {headGroupSpec: {rayStartParams: {num-cpus: "0"}}, workerGroupSpecs: [{maxReplicas: 4}]}
      status: {observedGeneration: 1, reason: null}
    - {kind: Pod, metadata: {name: notebooks-head}}
    - {kind: Pod, metadata: {name: notebooks-small-worker-0}}
then:
  - {delete: RayCluster/notebooks, expect: {handled: true}}
