description: A ClusterPolicy that would break GPU containers fails at reconcile, not hours later.
vars: {crds: crds, rules: fixed}
install:
  - file: ${{ crds }}
  - file: controller.yaml
  - process:
      command: [kubetrial-validators, gpu-operator, "--rules=${{ rules }}"]
      runs: Deployment/gpu-operator
unfixed:
  vars: {rules: unfixed}
