apiVersion: yard.test/v1
kind: Crate
metadata: {name: one, creationTimestamp: null}
spec: {slots: 2, wood: oak, weight: 10GB, goods: [tea, rice]}
