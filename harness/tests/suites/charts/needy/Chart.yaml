apiVersion: v2
name: needy
version: 1.0.0
dependencies: [{name: cache, version: 1.0.0}]
