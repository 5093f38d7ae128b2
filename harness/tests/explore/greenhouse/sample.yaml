apiVersion: garden.test/v1
kind: Greenhouse
metadata: {name: south}
spec: {}
