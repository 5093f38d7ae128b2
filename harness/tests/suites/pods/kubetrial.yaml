description: Placement, settling and events, with Kubernetes' own controllers and no install.
