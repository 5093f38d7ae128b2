apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.shop.test}
spec:
  group: shop.test
  scope: Namespaced
  names: {plural: lamps, kind: Lamp}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {name: lamps, namespace: lighting, path: /convert}}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: &anything
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {name: v1alpha1, served: true, storage: false, deprecated: true, schema: *anything}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: lamps}
webhooks:
  - name: default.lamps.shop.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: lamps, namespace: lighting, path: /default}}
    rules: [{apiGroups: [shop.test], apiVersions: [v1], operations: [CREATE], resources: [lamps]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: lamps}
webhooks:
  - name: check.lamps.shop.test
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig: {service: {name: lamps, namespace: lighting, path: /check}}
    rules: [{apiGroups: [shop.test], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [lamps]}]
---
apiVersion: v1
kind: Namespace
metadata: {name: lighting}
