description: Installs rules and a workload, and has a case for each thing that --context allows, refuses or ignores.
install:
  - file: ../crd.yaml
  - file: ../web.yaml
  - file: policy.yaml
