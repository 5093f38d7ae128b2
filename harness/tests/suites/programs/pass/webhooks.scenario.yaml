input: {file: ../lamp.yaml}
cases:
  - name: denies
    patch: {spec: {watts: 200}}
    expect: {denied: {by: webhook, field: spec.watts, message: too bright, code: 422}}
  - name: warns
    patch: {spec: {watts: 5}}
    expect: {warnings: [too dim]}
  - name: defaults
    expect: {objects: [{kind: Lamp, spec: {shade: linen}}]}
  - name: converts
    patch: {apiVersion: shop.test/v1alpha1, spec: {watts: null, power: 60}}
    expect:
      warnings: [deprecated]
      objects:
        - {kind: Lamp, apiVersion: shop.test/v1, spec: {watts: 60}}
        - {kind: Lamp, apiVersion: shop.test/v1alpha1, spec: {power: 60}}
  - name: refuses-a-delete
    description: Clean-up gets past the webhook too, or the next case finds the name taken.
    patch: {metadata: {namespace: lighting}, spec: {bolted: true}}
    then: [{delete: Lamp/desk, expect: {denied: bolted down}}]
  - name: same-name-again
    patch: {metadata: {namespace: lighting}, spec: {watts: 60}}
    then: [{update: {patch: {spec: {watts: 200}}}, expect: {denied: too bright}}]
