apiVersion: v1
kind: Namespace
metadata: {name: system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller-manager, namespace: system}
spec:
  selector: {matchLabels: {control-plane: controller-manager}}
  template:
    metadata: {labels: {control-plane: controller-manager}}
    spec:
      serviceAccountName: controller-manager
      containers:
        - name: manager
          image: controller
          command: [/manager]
          args: [--leader-elect, --webhook-port=9443, --webhook-cert-path=/tmp/k8s-webhook-server/serving-certs]
          ports: [{name: webhook-server, containerPort: 9443}]
          volumeMounts: [{name: webhook-certs, mountPath: /tmp/k8s-webhook-server/serving-certs}]
      volumes: [{name: webhook-certs, secret: {secretName: webhook-server-cert}}]
