input: {file: ../files/crate.yaml}
cases:
  - name: output-and-exit-code
    then:
      - run: {command: [sh, -c, 'cat; ls; echo "$WORD" >&2; exit 3'], env: {WORD: "no"}, stdin: {a: [1]}, dir: ../files}
        expect: {exitCode: {$not: 0}, stdout: ['{"a":[1]}', crate.yaml], stderr: {$exactly: "no"}}
  - name: what-it-makes-is-the-cases
    then:
      - run:
          command: [python3, ../files/api.py, POST, "/apis/apps/v1/namespaces/${{ namespace }}/daemonsets"]
          stdin:
            metadata: {name: agent}
            spec:
              selector: {matchLabels: {app: agent}}
              template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: agent}]}}
      - nodes: [{name: worker}]
        expect: {placement: [{boundTo: [worker]}]}
      - run: {command: [python3, ../files/api.py, DELETE, "/apis/apps/v1/namespaces/${{ namespace }}/daemonsets/agent"]}
        expect: {absent: [{kind: Pod}]}
  # Each of these two would be refused the name if the other had left its policy.
  - name: its-policy-acts-at-once
    then: &makes-a-policy
      - run:
          command: [python3, ../files/api.py, POST, /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies]
          stdin:
            metadata: {name: frozen}
            spec:
              matchConstraints:
                resourceRules: [{apiGroups: [yard.test], apiVersions: [v1], operations: ["*"], resources: [crates]}]
              validations: [{expression: "false", message: the yard is frozen}]
      - run:
          command: [python3, ../files/api.py, POST, /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings]
          stdin: {metadata: {name: frozen}, spec: {policyName: frozen, validationActions: [Deny]}}
      - {delete: Crate/one, expect: {denied: the yard is frozen}}
  - name: its-policy-is-removed
    then: *makes-a-policy
  - name: leaves-no-child
    then:
      # A child in a session of its own holds the output open, so the step ends only when that child does.
      - run: {command: [python3, -c, "import subprocess; subprocess.Popen(['sleep', '60'], start_new_session=True)"]}
