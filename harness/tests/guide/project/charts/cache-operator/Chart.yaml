apiVersion: v2
name: cache-operator
version: 0.1.0
