resources: [bases/caches.yaml]
