cases:
  - name: absent-after-run
    then:
      - run:
          command: [python3, ../../steps/files/api.py, POST, "/apis/pets.test/v1/namespaces/${{ namespace }}/kennels"]
          stdin: {apiVersion: pets.test/v1, kind: Kennel, metadata: {name: yard}, spec: {fault: ponders}}
        expect: {absent: [{kind: ConfigMap, metadata: {name: bowl}}], within: 5s}
