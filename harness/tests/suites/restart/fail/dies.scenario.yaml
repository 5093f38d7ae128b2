input: {file: ../../programs/lamp.yaml}
patch: {spec: {fault: exit}}
expect: {absent: [{kind: Pod}], for: 60s}
