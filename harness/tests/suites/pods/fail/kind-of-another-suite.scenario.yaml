input: {file: ../../rules/shelf.yaml}
expect: {admitted: true}
