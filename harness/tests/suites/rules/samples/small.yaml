{apiVersion: shop.test/v1, kind: Shelf, metadata: {name: small}, spec: {boards: 1}}
