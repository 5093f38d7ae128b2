input: {file: ../../programs/lamp.yaml}
expect: {objects: [{kind: Lamp, status: {lampsSeen: 1}}]}
cases:
  - name: first
  - name: second
  - name: third
