install: [{file: ../crd.yaml}]
