input: {apiVersion: shop.test/v1, kind: Ware, metadata: {name: tea}, spec: {price: 1}}
expect: {admitted: true}
