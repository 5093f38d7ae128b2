description: Its role has no verb for Secrets.
input: {apiVersion: shop.test/v1, kind: Mirror, metadata: {name: hall}, spec: {makes: secrets}}
expect: {objects: [{kind: Secret, metadata: {name: hall}}], within: 2s}
