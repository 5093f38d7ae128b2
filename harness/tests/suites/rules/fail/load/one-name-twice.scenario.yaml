input: {file: ../../shelf.yaml}
expect: {admitted: true}
cases: [{name: same}, {name: same}]
