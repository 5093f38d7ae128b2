input: {file: ../../samples/more/too-tall.yaml}
expect: {admitted: false}
