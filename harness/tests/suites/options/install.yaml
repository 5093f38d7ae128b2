apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: kube-system}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      nodeSelector: {tenant: shop}
      containers: [{name: main, image: logs, resources: {requests: {cpu: 1}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: bans.shop.test}
spec:
  group: shop.test
  scope: Cluster
  names: {plural: bans, kind: Ban}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {image: {type: string}}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: bans}
spec:
  paramKind: {apiVersion: shop.test/v1, kind: Ban}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "object.spec.containers[0].image != params.image", message: that image is banned}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: bans}
spec: {policyName: bans, validationActions: [Deny], paramRef: {selector: {}, parameterNotFoundAction: Deny}}
---
{apiVersion: shop.test/v1, kind: Ban, metadata: {name: canary}, image: canary}
