"""The benchmark's work. The same objects go to kubetrial, to the floor and to kubectl."""

import json
from pathlib import Path
from typing import Any

Object = dict[str, Any]

DENIAL = "min must not exceed max"
CASES_IN_A_FILE = 50

SPEC_SCHEMA: Object = {
    "type": "object",
    "properties": {"min": {"type": "integer"}, "max": {"type": "integer"}},
    "x-kubernetes-validations": [{"rule": "self.min <= self.max", "message": DENIAL}],
}
SCHEMA: Object = {"openAPIV3Schema": {"type": "object", "properties": {"spec": SPEC_SCHEMA}}}
CRD: Object = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "pools.bench.example"},
    "spec": {
        "group": "bench.example",
        "scope": "Namespaced",
        "names": {"kind": "Pool", "plural": "pools"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
    },
}


def is_valid(number: int) -> bool:
    return number % 2 == 0


def pool(number: int) -> Object:
    spec = {"min": number, "max": number + (1 if is_valid(number) else -1)}
    return {"apiVersion": "bench.example/v1", "kind": "Pool", "metadata": {"name": f"pool-{number}"}, "spec": spec}


def job(number: int) -> Object:
    pod = {
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": "app"}],
        "nodeSelector": {"pool": "gpu"},
        "tolerations": [{"key": "team", "value": f"team-{number}", "effect": "NoSchedule"}],
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": {"template": {"spec": pod}}}


def node_groups(number: int, nodes: int) -> list[Object]:
    """Three groups, of which the job fits only `ours`. No two cases have the same nodes."""

    def group(name: str, count: int, pool_name: str, team: str) -> Object:
        taint = {"key": "team", "value": team, "effect": "NoSchedule"}
        return {"name": name, "count": count, "labels": {"pool": pool_name}, "taints": [taint]}

    third, team = nodes // 3, f"team-{number}"
    return [
        group("ours", third, "gpu", team),
        group("theirs", third, "gpu", f"not-{team}"),
        group("cpu", nodes - 2 * third, "cpu", team),
    ]


def node_objects(number: int, nodes: int) -> list[Object]:
    capacity = {"cpu": "32", "memory": "128Gi", "pods": "110"}
    return [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": f"{group['name']}-{index}", "labels": group["labels"]},
            "spec": {"taints": group["taints"]},
            "status": {"capacity": capacity, "conditions": [{"type": "Ready", "status": "True"}]},
        }
        for group in node_groups(number, nodes)
        for index in range(group["count"])
    ]


def admission_case(number: int) -> Object:
    return {"input": pool(number), "expect": {"admitted": True} if is_valid(number) else {"denied": DENIAL}}


def placement_case(number: int, nodes: int = 6) -> Object:
    return {"nodes": node_groups(number, nodes), "input": job(number), "expect": {"placement": [{"fits": ["ours"]}]}}


def operator_case(number: int) -> Object:
    """It expects only what appears, as nothing else can be judged of an operator that goes around the proxy."""
    made = {"kind": "ConfigMap", "metadata": {"name": f"pool-{2 * number}"}}
    return {"input": pool(2 * number), "expect": {"objects": [made], "within": "60s"}}


def write_suite(folder: Path, cases: list[Object], install: list[Object]) -> Path:
    folder.mkdir()
    (folder / "kubetrial.yaml").write_text(json.dumps({"install": install} if install else {}))
    named = [{"name": f"case-{number}", **case} for number, case in enumerate(cases)]
    for first in range(0, len(named), CASES_IN_A_FILE):
        text = json.dumps({"cases": named[first : first + CASES_IN_A_FILE]})
        (folder / f"from-{first}.scenario.yaml").write_text(text)
    return folder


def write_large_suite(folder: Path, values: int) -> Path:
    """One case, whose input has a list of so many digits."""
    numbers = ",".join("1" * values)
    made = f"{{apiVersion: bench.example/v1, kind: Pool, metadata: {{name: large}}, spec: {{sizes: [{numbers}]}}}}"
    (write_suite(folder, [], []) / "large.scenario.yaml").write_text(f"input: {made}\nexpect: {{admitted: true}}\n")
    return folder
