apiVersion: shop.test/v1
kind: Shelf
metadata: {name: pantry}
spec: {boards: 3, wood: oak}
