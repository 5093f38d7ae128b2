input: {file: ../../shelf.yaml}
expect: {denied: tip over}
expect: {admitted: true}
