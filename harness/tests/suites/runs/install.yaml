apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mirrors.shop.test}
spec:
  group: shop.test
  scope: Namespaced
  names: {plural: mirrors, kind: Mirror}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: mirror, namespace: glass}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: mirror}
rules:
  - {apiGroups: [shop.test], resources: [mirrors, mirrors/status], verbs: [watch, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: mirror}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mirror}
subjects: [{kind: ServiceAccount, name: mirror, namespace: glass}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: glass}
data: {FRAME: oak, MOOD: theirs}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving, namespace: glass}
spec: {secretName: pair}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mirror, namespace: glass}
spec:
  selector: {matchLabels: {app: mirror}}
  template:
    metadata: {labels: {app: mirror}}
    spec:
      serviceAccountName: mirror
      containers:
        - {name: sidecar, image: sidecar}
        - name: main
          image: mirror
          command: [/mirror, --leader-elect]
          args: [--port=9443, --certs=/run/pair, --frame-file=/etc/mirror/FRAME, --label=$(HOME_NAMESPACE)-$(FRAME)]
          envFrom: [{configMapRef: {name: settings}}]
          env: [{name: HOME_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
          ports: [{name: hooks, containerPort: 9443}]
          volumeMounts: [{name: settings, mountPath: /etc/mirror}, {name: pair, mountPath: /run/pair}]
      volumes: [{name: settings, configMap: {name: settings}}, {name: pair, secret: {secretName: pair}}]
---
apiVersion: v1
kind: Service
metadata: {name: mirror, namespace: glass}
spec: {selector: {app: mirror}, ports: [{port: 443, targetPort: hooks}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: mirror}
webhooks:
  - name: check.mirrors.shop.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: mirror, namespace: glass}}
    rules: [{apiGroups: [shop.test], apiVersions: [v1], operations: [CREATE], resources: [mirrors]}]
