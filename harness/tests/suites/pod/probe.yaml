{apiVersion: lab.test/v1, kind: Probe, metadata: {name: one}, spec: {}}
