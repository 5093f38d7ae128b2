apiVersion: shop.test/v1
kind: Lamp
metadata: {name: desk}
spec: {watts: 40}
