description: An ordinary RayCluster is admitted.
input: {file: ../ordinary-cluster.yaml}
expect: {admitted: true}
