apiVersion: v1.test/v1
kind: Jar
metadata: {name: jar}
spec: {size: 1}
