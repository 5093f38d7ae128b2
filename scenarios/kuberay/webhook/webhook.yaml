# As an operator would ship it. kubetrial points it at the program.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: kuberay}
webhooks:
  - name: rayclusters.ray.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: kuberay-webhook, namespace: ray-system, path: /validate-ray-io-v1-raycluster}
    rules:
      - {apiGroups: [ray.io], apiVersions: [v1], resources: [rayclusters], operations: [CREATE, UPDATE]}
