name: kuberay-controller
description: With no webhook, an invalid RayCluster is admitted, and gets a Warning event and no pods.
vars: {crds: ../crds, rules: fixed}
install:
  - file: ${{ crds }}
  - file: controller.yaml
  - process:
      command: [kubetrial-validators, kuberay-controller, "--rules=${{ rules }}"]
      runs: Deployment/kuberay
unfixed:
  vars: {rules: unfixed}
