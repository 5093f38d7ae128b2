description: The test stands in for an operator in a pod, which gives somebody else's ConfigMap an owner.
