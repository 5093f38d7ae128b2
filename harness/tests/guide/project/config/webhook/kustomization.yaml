resources: [manifests.yaml, service.yaml]
configurations: [kustomizeconfig.yaml]
