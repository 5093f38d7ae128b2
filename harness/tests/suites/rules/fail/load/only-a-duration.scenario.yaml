input: {file: ../../shelf.yaml}
expect: {within: 1s}
