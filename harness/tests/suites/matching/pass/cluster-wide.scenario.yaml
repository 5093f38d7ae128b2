description: One that is named is looked up, and no other comes into view with it.
input: {file: ../tank.yaml}
expect:
  objects:
    - {kind: Tank}
    - {kind: PriorityClass, metadata: {name: system-node-critical}}
    - {kind: ValidatingAdmissionPolicyBinding, metadata: {name: owned}}
  absent:
    - {kind: PriorityClass}
    - {kind: ClusterRole, metadata: {name: tank-keeper}}
