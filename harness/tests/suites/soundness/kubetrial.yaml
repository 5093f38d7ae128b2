description: Checks that would hold for an object that is being deleted, or whatever the subject does.
install:
  - file: files/crd.yaml
