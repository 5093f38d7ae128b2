{apiVersion: shop.test/v1, kind: Shelf, metadata: {name: too-tall}, spec: {boards: 9}}
