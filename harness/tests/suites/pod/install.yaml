apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: probes.lab.test}
spec:
  group: lab.test
  scope: Namespaced
  names: {plural: probes, kind: Probe}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: inspector, namespace: lab}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: inspector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: inspector, namespace: lab}]
---
{apiVersion: v1, kind: Secret, metadata: {name: serving-cert, namespace: lab}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: lab}, data: {color: red}}
---
apiVersion: v1
kind: Service
metadata: {name: inspector, namespace: lab}
spec: {selector: {app: inspector}, ports: [{name: https, port: 443}]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.stats.lab.test}
spec:
  group: stats.lab.test
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: inspector, namespace: lab}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inspector, namespace: lab}
spec:
  selector: {matchLabels: {app: inspector}}
  template:
    metadata: {labels: {app: inspector}}
    spec:
      serviceAccountName: inspector
      containers:
        - name: main
          image: inspector:7
          args: [--leader-elect, --bind-address=:443]
          env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          readinessProbe: {httpGet: {path: /readyz, port: 443, scheme: HTTPS}}
          volumeMounts:
            - {name: certificate, mountPath: /etc/inspector/tls}
            - {name: settings, mountPath: /var/lib/inspector}
            - {name: settings, mountPath: /color.txt, subPath: color}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - {name: certificate, secret: {secretName: serving-cert}}
        - {name: settings, configMap: {name: settings}}
        - {name: scratch, emptyDir: {}}
