name: trainer-crd
description: Two CEL rules in the CRD refuse an OptimizationJob whose trials could never be created.
vars: {crd: optimizationjobs.yaml, rules: fixed}
install:
  - file: ../crds/trainjobs.yaml
  - file: ${{ crd }}
  - file: ../controller.yaml
  - process:
      command: [kubetrial-validators, trainer, "--rules=${{ rules }}"]
      runs: Deployment/trainer
unfixed:
  vars: {crd: ../crds/optimizationjobs.yaml, rules: unfixed}
