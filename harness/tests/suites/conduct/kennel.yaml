apiVersion: pets.test/v1
kind: Kennel
metadata: {name: yard}
spec: {dogs: 1}
