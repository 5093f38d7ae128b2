# The controller as it would be deployed, with only the rights that it uses.
{apiVersion: v1, kind: Namespace, metadata: {name: kubeflow-system}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: trainer, namespace: kubeflow-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: trainer}
rules:
  - {apiGroups: [trainer.kubeflow.org], resources: [optimizationjobs], verbs: [get, list, watch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [optimizationjobs/status], verbs: [patch]}
  # It deletes a trial whose job went while the trial was being created.
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [list, watch, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: trainer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trainer}
subjects: [{kind: ServiceAccount, name: trainer, namespace: kubeflow-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: trainer, namespace: kubeflow-system}
spec:
  selector: {matchLabels: {app: trainer}}
  template:
    metadata: {labels: {app: trainer}}
    spec:
      serviceAccountName: trainer
      containers: [{name: manager, image: kubetrial-validators}]
