description: A webhook with `failurePolicy` Ignore, whose Service has no endpoints.
install:
  - {apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {ports: [{port: 443}]}}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata: {name: hook}
    webhooks:
      - name: hook.shop.test
        failurePolicy: Ignore
        sideEffects: None
        admissionReviewVersions: [v1]
        timeoutSeconds: 1
        clientConfig: {service: {name: hook, namespace: default}}
        objectSelector: {matchLabels: {hooked: "true"}}
        rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps, pods]}]
  # The install itself does not need the webhook.
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {hooked: "true"}}}
