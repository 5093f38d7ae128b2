nodes: [{name: worker}]
input: {apiVersion: v1, kind: Pod, metadata: {name: lone}, spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 1}}}]}}
cases:
  - name: unready-and-back
    input: [{file: ../files/web.yaml}]
    then:
      - pods: {target: {labels: {app: web}}, ready: false}
        expect: {objects: [{kind: Deployment, status: {readyReplicas: 0}}]}
      - {pods: {ready: true}, expect: {conditions: [{type: Available, status: True}]}}
  - name: exit-code
    then:
      - pods: {phase: Failed, exitCode: 42}
        expect: {objects: [{kind: Pod, status: {containerStatuses: [{state: {terminated: {exitCode: 42}}}]}}]}
  - name: ephemeral-container
    then:
      - update: {subresource: ephemeralcontainers, patch: {spec: {ephemeralContainers: [{name: debug, image: a}]}}}
        expect: {objects: [{kind: Pod, status: {ephemeralContainerStatuses: [{name: debug, state: {running: {}}}]}}]}
  - name: resize
    requires: {kubernetes: ">=1.33"}
    then:
      - update: {subresource: resize, patch: {spec: {containers: [{name: a, resources: {limits: {cpu: 2}}}]}}}
        expect: {objects: [{kind: Pod, status: {containerStatuses: [{resources: {limits: {cpu: 2}, requests: {cpu: 1}}}]}}]}
