nodes: [{name: only}]
input: {file: ../../pods/deployment.yaml}
cases:
  - name: starts-once-its-secret-comes
    patch: [{op: add, path: /spec/template/spec/containers/0/envFrom, value: [{secretRef: {name: login}}]}]
    expect:
      placement: [{fits: [only]}]
      conditions: [{type: Available, status: False}]
      objects:
        - kind: Pod
          status: {phase: Pending, containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}]}
    then:
      - input: {apiVersion: v1, kind: Secret, metadata: {name: login}}
        expect: {conditions: [{of: Deployment/api, type: Available, status: True}]}
  - name: starts-once-its-key-comes
    given: {apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {other: x}}
    input: {file: ../../pods/pod.yaml}
    patch:
      spec:
        containers: [{name: main, image: solo, volumeMounts: [{name: site, mountPath: /site}]}]
        volumes: [{name: site, configMap: {name: site, items: [{key: index, path: index}]}}]
    expect: {events: [{reason: FailedMount, message: "non-existent config key: index"}]}
    then:
      - update: {target: ConfigMap/site, patch: {data: {index: page}}}
        expect: {conditions: [{type: Ready, status: True}]}
  - name: optional-secret
    patch: [{op: add, path: /spec/template/spec/containers/0/envFrom, value: [{secretRef: {name: login, optional: true}}]}]
    expect: {conditions: [{type: Available, status: True}]}
  - name: readiness-gate
    input: {file: ../../pods/pod.yaml}
    patch: {spec: {readinessGates: [{conditionType: example.com/routed}]}}
    expect: {conditions: [{type: ContainersReady, status: True}, {type: Ready, reason: ReadinessGatesNotReady}]}
    then:
      - update:
          subresource: status
          patch: [{op: add, path: /status/conditions/-, value: {type: example.com/routed, status: "True"}}]
        expect: {conditions: [{type: Ready, status: True}]}
  - name: other-os
    input: {file: ../../pods/pod.yaml}
    patch: {spec: {os: {name: windows}}}
    expect: {objects: [{kind: Pod, status: {phase: Failed, reason: PodOSNotSupported}}]}
  - name: addresses
    input:
      - file: ../../pods/deployment.yaml
      - {apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api}, ports: [{port: 80}]}}
    expect:
      objects:
        - {kind: Node, status: {addresses: [{type: InternalIP}, {type: Hostname, address: only}]}}
        - {kind: Pod, status: {hostIP: {$not: null}, podIP: {$not: null}}}
        - {kind: EndpointSlice, endpoints: [{conditions: {ready: true}}, {conditions: {ready: true}}]}
