{apiVersion: pantry.test/v1, kind: Shelf, metadata: {name: top}, spec: {jars: 4}}
