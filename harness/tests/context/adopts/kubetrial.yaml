description: Objects that a controller would bring together with those of `../theirs.yaml`.
