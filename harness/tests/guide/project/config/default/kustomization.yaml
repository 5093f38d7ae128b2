namespace: cache-operator-system
namePrefix: cache-operator-
resources: [../crd, ../rbac, ../manager, ../webhook]
