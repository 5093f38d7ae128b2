input: {file: ../../samples/more/too-tall.yaml}
expect: {admitted: true, denied: tip over}
