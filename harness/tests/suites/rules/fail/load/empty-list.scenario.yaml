input: {file: ../../shelf.yaml}
expect: {admitted: true, objects: []}
