apiVersion: shop.test/v1
kind: Aisle
metadata: {name: entrance}
width: 3
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hours, namespace: office}
data: {opens: "9"}
