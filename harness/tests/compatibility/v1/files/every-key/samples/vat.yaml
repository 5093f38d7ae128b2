{apiVersion: v1.test/v1, kind: Jar, metadata: {name: vat}, spec: {size: 9}}
