{input: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, expect: {admitted: true}}
