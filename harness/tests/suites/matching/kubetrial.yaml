description: A check looks at what a value means, and at all that it names.
cluster:
  admissionPlugins: [PodTolerationRestriction]
install:
  - file: install.yaml
