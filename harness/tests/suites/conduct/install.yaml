apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kennels.pets.test}
spec:
  group: pets.test
  names: {kind: Kennel, plural: kennels}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: aviaries.pets.test}
spec:
  group: pets.test
  names: {kind: Aviary, plural: aviaries}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: pets}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: kennels, namespace: pets}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kennels}
rules:
  - {apiGroups: [pets.test], resources: [kennels, kennels/status], verbs: [get, watch, patch]}
  - {apiGroups: [""], resources: [configmaps, events], verbs: [create, delete]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kennels}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kennels}
subjects: [{kind: ServiceAccount, name: kennels, namespace: pets}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kennels, namespace: pets}
spec:
  selector: {matchLabels: {app: kennels}}
  template:
    metadata: {labels: {app: kennels}}
    spec: {serviceAccountName: kennels, containers: [{name: main, image: kennels}]}
