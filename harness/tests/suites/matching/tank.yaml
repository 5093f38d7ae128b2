apiVersion: depot.test/v1
kind: Tank
metadata: {name: north}
spec: {volume: 2Gi, reserve: 1k, port: 80, label: 1k, drainEvery: 1h30m0s}
status: {}
