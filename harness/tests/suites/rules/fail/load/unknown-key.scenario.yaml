input: {file: ../../shelf.yaml}
expect: {admitted: true, warning: [holds nothing]}
