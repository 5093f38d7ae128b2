input: {file: ../../shelf.yaml}
expect: {}
