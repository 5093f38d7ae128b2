name: kuberay-webhook
description: A webhook refuses an invalid RayCluster, on create and on update.
vars: {crds: ../crds, rules: fixed}
install:
  - file: ${{ crds }}
  - file: webhook.yaml
  - process:
      command: [kubetrial-validators, kuberay-webhook, "--port=${{ webhookPort }}", "--cert-dir=${{ certDir }}"]
      env: {VALIDATOR_RULES: "${{ rules }}"}
      webhooks: true
unfixed:
  vars: {rules: unfixed}
