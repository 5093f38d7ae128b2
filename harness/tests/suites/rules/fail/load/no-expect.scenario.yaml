input: {file: ../../shelf.yaml}
