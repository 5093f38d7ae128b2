input: {file: ../kennel.yaml}
expect: {handled: true}
cases:
  - name: beside-absent
    expect: {handled: true, absent: [{kind: Job}]}
  - {name: says-so-in-a-condition, patch: {spec: {sign: Beware!}}}
  - {name: says-so-in-an-event, patch: {spec: {sign: Beware!, fault: warns}}}
  - name: deletes-all
    then: [{delete: Kennel/yard, expect: {handled: true}}]
  - name: deletes-one-of-two
    then:
      - input: {apiVersion: pets.test/v1, kind: Kennel, metadata: {name: spare}, spec: {sign: spare}}
      - {delete: Kennel/yard, expect: {handled: true, objects: [{kind: ConfigMap, metadata: {name: spare}}]}}
  - name: an-unchanged-condition-is-an-answer
    then: [{update: {patch: {spec: {dogs: 2}}}, expect: {conditions: [{type: Ready, status: True}]}}]
  - name: survives-a-kill
    interrupt: true
    expect: &bowl {objects: [{kind: ConfigMap, metadata: {name: bowl, namespace: "${{ namespace }}"}}]}
  - name: survives-a-kill-while-deleting
    expect: *bowl
    then: [{delete: Kennel/yard, interrupt: true, expect: {handled: true}}]
