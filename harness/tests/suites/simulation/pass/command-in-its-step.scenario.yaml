description: A command that reads the cluster finds what came before its step.
input: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {word: seen}}
then:
  - input: {command: [python3, ../copy_config_map.py, "${{ namespace }}"]}
    expect: {objects: [{kind: ConfigMap, metadata: {name: copy}, data: {word: seen}}]}
