apiVersion: apps/v1
kind: Deployment
metadata: {name: pumps}
spec:
  selector: {matchLabels: {app: pumps}}
  template:
    metadata: {labels: {app: pumps}}
    spec: {containers: [{name: main, image: pump}]}
