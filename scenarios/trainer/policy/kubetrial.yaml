name: trainer-policy
description: The same two rules, as a policy that an administrator applies over the unfixed CRD.
vars: {crds: ../crds}
install:
  - file: ${{ crds }}
  - file: policy.yaml
  - file: ../controller.yaml
  - process:
      command: [kubetrial-validators, trainer]
      runs: Deployment/trainer
unfixed:
  install:
    - file: ${{ crds }}
    - file: ../controller.yaml
    - process:
        command: [kubetrial-validators, trainer, --rules=unfixed]
        runs: Deployment/trainer
