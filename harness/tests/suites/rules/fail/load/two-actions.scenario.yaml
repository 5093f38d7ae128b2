input: {file: ../../shelf.yaml}
then: [{update: {patch: {spec: {boards: 4}}}, delete: Shelf/pantry}]
