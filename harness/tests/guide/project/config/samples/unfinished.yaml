# The CRD refuses this one, so `kubetrial init` leaves it out.
apiVersion: example.com/v1
kind: Cache
metadata: {name: unfinished}
spec: {engine: redis}
