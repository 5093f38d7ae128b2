description: Strict cluster options, which must not get in kubetrial's own way, and an install with pods.
cluster:
  admissionPlugins: [ExtendedResourceToleration, PodNodeSelector, PodTolerationRestriction]
  admissionConfig: admission.yaml
install:
  - file: install.yaml
