apiVersion: example.com/v1
kind: Cache
metadata: {name: sample}
spec: {replicas: 1, engine: redis}
