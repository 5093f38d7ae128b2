description: An object as deep as the limit allows is sent, listed and watched whole.
input: {file: ../deep.yaml}
expect:
  objects: [{kind: ControllerRevision, metadata: {name: deep}}]
