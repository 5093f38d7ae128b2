then:
  - run:
      command: [python3, ../../steps/files/api.py, POST, "/apis/pets.test/v1/namespaces/${{ namespace }}/kennels"]
      stdin: {apiVersion: pets.test/v1, kind: Kennel, metadata: {name: yard}, spec: {dogs: 1}}
    expect: {handled: true}
  - apply: {apiVersion: pets.test/v1, kind: Kennel, metadata: {name: yard}, spec: {sign: beware}}
    expect: {handled: true, objects: [{kind: ConfigMap, metadata: {name: beware}}]}
