{apiVersion: v1.test/v1, kind: Jar, metadata: {name: jam}, spec: {size: 1, label: plum, tags: [red, sweet]}}
