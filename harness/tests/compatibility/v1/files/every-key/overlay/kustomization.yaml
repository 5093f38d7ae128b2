namePrefix: my-
resources: [jar.yaml]
