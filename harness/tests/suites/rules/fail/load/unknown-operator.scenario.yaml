input: {file: ../../shelf.yaml}
expect: {absent: [{kind: Shelf, metadata: {name: {$regexp: pan}}}], for: 100ms}
