//! What is refused at load, because it would check less than it seems to.

use rstest::rstest;

use crate::{INPUT, Tree, assert_has};

#[rstest]
#[case("{admited: true}", "2:10: unknown key `admited` in `expect`; did you mean `admitted`?")]
#[case("{}", "2:1: `expect` is empty")]
#[case("", "`expect` is empty")]
#[case("{within: 1s, for: 1s}", "checks nothing")]
#[case("{admitted: false}", "write `denied`")]
#[case("{admitted: true, denied: big}", "contradicts")]
#[case("{admitted: true, conditions: }", "`conditions` is empty")]
#[case("{objects: []}", "`objects` is empty")]
#[case("{denied: ' '}", "is empty")]
#[case("{denied: false}", "write `admitted: true`")]
#[case("{cannot: []}", "`cannot` is empty")]
#[case("{cannot: {verb: get, resource: pods}}", "needs `as`")]
#[case("{cannot: {as: a, resource: pods}}", "needs `verb`")]
#[case("{cannot: {as: ServiceAccount/a, verb: get, resource: pods}}", "system:serviceaccount:NAMESPACE:NAME")]
#[case("{cannot: {as: 'system:serviceaccount:a', verb: get, resource: pods}}", "would have no rights")]
#[case("{cannot: {as: a, verb: get, resource: pods, namespace: ''}}", "for all of them")]
#[case("{can: {as: a, verb: get, resource: /healthz, name: b}}", "means nothing beside a path")]
#[case("{denied: {of: all}}", "or `each`")]
#[case("{denied: {of: each, by: command, message: a}}", "could never hold")]
#[case("{denied: {$gt: 1}}", "`$gt` does not apply to a string")]
#[case("{denied: {code: {$length: 1}}}", "`$length` does not apply to a number")]
#[case("{conditions: {type: A, reason: {$changed: true}}}", "only in `objects` and `absent`")]
#[case("{conditions: {type: A, message: {$yaml: {a: {$changed: true}}}}}", "only in `objects` and `absent`")]
#[case("{objects: {kind: A, $count: {$gte: 0}}}", "2:37: any `$count` is")]
#[case("{objects: {kind: A, $count: {$gt: 1, $lt: 2}}}", "no `$count` is")]
#[case("{objects: {kind: A, $count: -1}}", "whole number")]
#[case("{objects: {kind: A, $count: }}", "whole number")]
#[case("{objects: {kind: A, $count: 0}}", "add `for`")]
#[case("{objects: {kind: A, $count: {$lte: 2}}}", "add `for`")]
#[case("{objects: {kind: A, $cuont: 1}}", "did you mean `$count`?")]
#[case("{objects: {kind: A, a: {$count: 1}}}", "a list has a `$length`")]
#[case("{absent: {kind: A, $count: 1}, for: 1s}", "move this to `objects`")]
#[case("{objects: {kind: A, a: {$length: {$not: {$lt: 0}}}}}", "checks nothing")]
#[case("{objects: {kind: A, a: {$length: 1.5}}}", "whole number")]
#[case("{objects: {kind: A, a: {$gt: 1GB}}}", "2:32: `$gt` takes a number")]
#[case("{objects: {kind: A, a: {$lte: }}}", "`$lte` takes a number")]
#[case("{objects: {kind: A, a: {$gt: 2, $lt: 1}}}", "no number is within")]
#[case("{objects: {kind: A, a: {$gt: 2, b: 1}}}", "only key")]
#[case("{objects: {kind: A, a: {$yaml: }}}", "`$yaml` is empty")]
#[case("{objects: {kind: A, a: {$changed: maybe}}}", "true or false")]
#[case("{denied: {}}", "`denied` is empty")]
#[case("{denied: {field: ''}}", "is empty")]
#[case("{denied: {message: {$regex: '.*'}}}", "matches any message")]
#[case("{denied: {$regex: 'a|'}}", "matches any message")]
#[case("{denied: {$regex: '('}}", "not valid")]
#[case("{denied: {by: command}}", "needs a `message`")]
#[case("{denied: {by: webhok}}", "did you mean `webhook`?")]
#[case("{denied: {code: teapot}}", "whole number")]
#[case("{denied: too big, by far}", "a string with a comma needs quotes")]
#[case("{warnings: ['']}", "is empty")]
#[case("{absent: [{kind: Pod}]}", "add `for`")]
#[case("{absent: [{kind: Pod}], admitted: true, warnings: [], within: 5s}", "add `for`")]
#[case("{absent: [{kind: Pod}], for: 0s}", "zero checks nothing")]
#[case("{objects: [{metadata: {name: a}}]}", "with a `kind`")]
#[case("{objects: [{kind: A, a: {$regexp: x}}]}", "2:33: unknown operator `$regexp`; did you mean `$regex`?")]
#[case("{objects: [{kind: A, a: {$not: 1, b: 2}}]}", "only key")]
#[case("{objects: [{kind: A, a: {$contains: ''}}]}", "matches any text")]
#[case("{objects: [{kind: A, labels: {app:web}}]}", "`app:web` is a key with no value")]
#[case("{conditions: [{status: True}]}", "needs `type`")]
#[case("{conditions: [{type: A, of: web}]}", "Kind/name")]
#[case("{events: [{}]}", "any event")]
#[case("{events: [{type: Warn}]}", "did you mean `Warning`?")]
#[case("{placement: [{fits: [a]}]}", "no node `a`")]
#[case("{placement: [{fits: }]}", "`fits` is empty")]
#[case("{placement: [{pods: {labels: {}}}]}", "`labels` is empty")]
#[case("{placement: [{because: taint}]}", "add `unschedulable`")]
#[case("{placement: [{eviction: [{taint: 'a:NoSchedule', after: 0}]}]}", "only a NoExecute")]
#[case("{admitted: true, within: soon}", "a duration")]
#[case("{admitted: true, within: 25h}", "limit of 24h")]
#[case("{admitted: true, admitted: true}", "duplicate key `admitted`")]
#[case("{denied: '${{ sise }}'}", "unknown variable `sise`; did you mean `size`?")]
#[case("{denied: '${{ blank }}'}", "is empty")]
#[case("{denied: '${{ certDir }}'}", "only in a suite's")]
#[case("{denied: '${{ env.KUBETRIAL_TEST_NEVER_SET }}'}", "is not set")]
#[case("{denied: '${{ size'}", "no `}}`")]
fn in_expect(#[case] expect: &str, #[case] error: &str) {
    assert_has(&Tree::of_scenario(format!("{INPUT}expect: {expect}\n")).error(), error);
}

#[rstest]
#[case("ndoes: []", "3:1: unknown key `ndoes` in a scenario; did you mean `nodes`?")]
#[case("patch: {}", "`patch` is empty")]
#[case("patch: [{op: add, path: /a}]", "missing field `value`")]
#[case("then: []", "`then` is empty")]
#[case("cases: []", "`cases` is empty")]
#[case("cases: [{tags: [a]}]", "with a `name`")]
#[case("cases:\n- name: a\n- name: a", "5:9: two cases are named `a`: the other is on line 4")]
#[case("then: [{as: a, expect: {admitted: true}}]", "needs one of: input, apply, update, delete, nodes, pods")]
#[case("then: [{expect: {admitted: true}}]", "`admitted` needs an `input`")]
#[case("then: [{expect: {objects: {kind: A, a: {$changed: true}}}}]", "this has none")]
#[case("then: [{apply: []}]", "`apply` is empty")]
#[case("then: [{run: {command: [a], evn: {}}}]", "did you mean `env`?")]
#[case("then: [{run: {env: {A: b}}}]", "`run` needs `command`")]
#[case("then: [{run: {command: [a], timeout: 0s}}]", "a time of zero")]
#[case("then: [{run: {command: [a]}, as: b}]", "3:30: `as` has no effect on `run`")]
#[case("then: [{run: {command: [a]}, expect: {denied: true}}]", "a program has `exitCode`")]
#[case("then: [{run: {command: [a]}, expect: {stdout: ''}}]", "is empty")]
#[case("then: [{run: {command: [a]}, expect: {stderr: {$regex: '.*'}}}]", "matches any message")]
#[case("then: [{run: {command: [a]}, expect: {exitCode: 256}}]", "no exit code")]
#[case("then: [{run: {command: [a]}, expect: {stdout: a, for: 1s}}]", "has nothing to watch")]
#[case("then: [{delete: A/a, expect: {exitCode: 1}}]", "needs a step with `run`")]
#[case("nodes: [{name: old}]\nthen: [{drain: odl}]", "4:16: the scenario has no node `odl`")]
#[case("then: [{pods: {ready: false, phase: Failed}}]", "cannot have both")]
#[case("then: [{pods: {ready: false, exitCode: 1}}]", "belongs with `phase`")]
#[case("then: [{pods: {phase: Failed, exitCode: 0}}]", "`Succeeded` if its `exitCode` is 0")]
#[case("then: [{pods: {phase: Failed, exitCode: 256}}]", "from 0 to 255")]
#[case("then: [{pods: {ready: false, target: {labels: {}}}}]", "`labels` is empty")]
#[case("as: {user: a, extra: {b: []}}", "has no value")]
#[case("as: {user: a, uid: \"b\\nc\"}", "one line of text")]
#[case("then: [{delete: A/a, pods: {phase: Failed}}]", "cannot have both")]
#[case("then: [{update: {patch: {a: 1}, with: {file: a}}}]", "cannot have both")]
#[case("then: [{nodes: [{name: a}], expect: {denied: refused}}]", "a step that sends an object")]
#[case("each: 'missing/*.yaml'", "matches no file")]
#[case("given: crd.yaml", "write {file: \"crd.yaml\"}")]
#[case("given: {flie: a}", "did you mean `file`?")]
#[case("given: {file: a, stdin: b}", "belongs with `command`")]
#[case("given: {apiversion: v1, kind: A}", "did you mean `apiVersion`?")]
#[case("given: {helm: {chart: 'oci://example.com/a'}}", "helm pull")]
#[case("requires: {kubernetes: new}", "a range of versions")]
#[case("nodes: [{name: a}, {name: a}]", "two nodes are named `a`")]
#[case("nodes: [{name: a, count: 2}, {name: a-1}]", "two nodes are named `a-1`")]
#[case("nodes: [{name: a-1}, {name: a, count: 2}]", "two nodes are named `a-1`")]
#[case("nodes: [{name: Big}]", "lower-case")]
#[case("nodes: [{name: a, count: 0}]", "at least 1")]
#[case("nodes: [{name: a, count: 99999999999}]", "limit of 5000")]
#[case("nodes: [{name: a, state: Down}]", "not one of Ready, NotReady")]
#[case("nodes: [{name: a, taints: [gpu]}]", "key=value:Effect")]
#[case("nodes: [{name: a, taints: ['gpu:NoSchedule-']}]", "list the taints that stay")]
#[case("nodes: [{name: a, capacity: {memory: 8GB}}]", "a quantity")]
#[case("nodes: [{name: a, labels: {pool: }}]", "null removes `pool`")]
#[case("nodes: {file: node.yaml}", "there is no file")]
#[case("tags:\n\t- a", "indent with spaces")]
#[case("tags:\u{a0}a\nlinks: b", "no-break space")]
#[case("---\ntags: [a]", "a second starts here")]
#[case("tags: &a [*a]", "inside the value that it stands for")]
fn in_a_scenario(#[case] more: &str, #[case] error: &str) {
    assert_has(&Tree::of_scenario(format!("{INPUT}expect: {{admitted: true}}\n{more}\n")).error(), error);
}

#[rstest]
#[case("", "has no `expect`")]
#[case(INPUT, "has no `expect`")]
#[case("expect: {admitted: true}", "needs an `input`")]
#[case("patch: {a: 1}\nexpect: {objects: {kind: A}}", "needs an `input`")]
#[case("apiVersion: v1\nkind: Pod", "not a scenario")]
#[case("- a", "a scenario is a map")]
fn in_a_whole_file(#[case] text: &str, #[case] error: &str) {
    assert_has(&Tree::of_scenario(text).error(), error);
}

#[rstest]
#[case("instal: []", "did you mean `install`?")]
#[case("install: [{proces: {command: a}}]", "did you mean `process`?")]
#[case("install: [{process: {command: a}, webhooks: true}]", "belongs inside")]
#[case("install: [{process: {command: a, webhookPort: 70000}}]", "a port")]
#[case("install: [{process: {command: a, runs: manager}}]", "1:40: ")]
#[case("install: [{process: {command: a, runs: }}]", "`runs` is empty")]
#[case("install: [{process: {command: a, runs: {container: a}}}]", "`runs` needs `workload`")]
#[case("install: [{container: {image: a, runs: {workload: A/b, containr: c}}}]", "did you mean `container`?")]
#[case("install: [{process: {command: a, rest: 0s}}]", "a duration above 0")]
#[case("install: [{process: {command: a, panics: '('}}]", "not a regular expression")]
#[case("install: [{process: {command: a, panics: 'a|'}}]", "any line would be a panic")]
#[case("install: [{file: '${{ namespace }}'}]", "each case has its own")]
#[case("install: [{command: [a, '${{ certDir }}']}]", "only in a suite's `process`")]
#[case("vars: {namespace: a}", "built in")]
#[case("cluster: {version: latest}", "a version")]
#[case("cluster: {runtimeConfig: {resource.k8s.io: true}}", "a group and version")]
#[case("unfixed: [{}]", "changes nothing")]
#[case("unfixed: {var: {a: b}}", "did you mean `vars`?")]
fn in_a_suite(#[case] text: &str, #[case] error: &str) {
    let tree = Tree::new(&[("s/kubetrial.yaml", text)]);
    assert_has(&tree.error(), error);
    tree.write("s/x.scenario.yaml", crate::PASSES);
    assert_eq!(tree.names(), ["s::x!"]);
}

#[test]
fn past_a_limit() {
    let error = |text: String| Tree::of_scenario(text).error();
    assert_has(&error("#".repeat((16 << 20) + 1)), "limit of 16 MB");
    assert_has(&error(format!("tags: {}", "[".repeat(100_000))), "limit of 128 levels");
    assert_has(&error(format!("tags:\n{}a", "- ".repeat(129))), "limit of 128 levels");
    let chain = |link: &dyn Fn(usize) -> String, length| (1..length).map(link).collect::<String>();
    assert_has(&error(format!("a0: &a0 x\n{}", chain(&|n| format!("a{n}: &a{n} [*a{}]\n", n - 1), 200))), "128 levels");
    let doubling = chain(&|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1), 64);
    assert_has(&error(format!("a0: &a0 x\n{doubling}")), "limit of 1000000 values");
    let cases = chain(&|n| format!("- name: c{n}\n"), 3000);
    assert_has(&error(format!("tags: [{}]\ncases:\n{cases}", "a,".repeat(4000))), "limit of 10000000 values");

    let vars = chain(&|n| format!("  v{n}: '${{{{ v{0} }}}}${{{{ v{0} }}}}'\n", n - 1), 64);
    assert_has(&Tree::new(&[("kubetrial.yaml", &format!("vars:\n  v0: x\n{vars}"))]).error(), "limit of 16 MB");
}
