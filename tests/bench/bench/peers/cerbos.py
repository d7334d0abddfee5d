"""Cerbos, with a policy of one rule for each configuration. As is its way, the caller sends the tool's attributes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from ..client import Client, Json, encode
from ..options import REPOSITORY, Options, note
from ..process import Process, free_port, output_of, serving
from ..wrk import Request

VERSION = "0.51.0"
HOME = REPOSITORY / "target" / "bench" / f"cerbos-{VERSION}"
UNREGISTERED = {"enabled": False, "requiresAdmin": False, "group": "", "class": 0}


@contextmanager
def serve(options: Options, facts: Json) -> Iterator[Process]:
    if not (HOME / "node_modules/@cerbos").exists():
        note(f"installing Cerbos {VERSION}")
        HOME.mkdir(parents=True, exist_ok=True)
        output_of(["npm", "install", "--prefix", HOME, f"cerbos@{VERSION}"])
    policies, port = options.scratch / "policies", free_port()
    policies.mkdir()
    for name, configuration in facts["configurations"].items():
        (policies / f"{name}.json").write_bytes(encode(_policy(name, configuration)))
    settings = {
        "server.httpListenAddr": f"127.0.0.1:{port}",
        "server.grpcListenAddr": f"127.0.0.1:{free_port()}",
        "server.metricsEnabled": "false",
        "storage.driver": "disk",
        "storage.disk.directory": policies,
        "telemetry.disabled": "true",
    }
    # The program itself, not its Node.js launcher, whose memory would be measured instead.
    binary = next(HOME.glob("node_modules/@cerbos/cerbos-*/cerbos-*"))
    command = [binary, "server", "--log-level=error", *(f"--set={key}={value}" for key, value in settings.items())]
    with serving(command, {"CERBOS_NO_TELEMETRY": "1"}, options.scratch / "cerbos.log", port, "/_cerbos/health") as it:
        yield it


def _policy(name: str, configuration: Json) -> Json:
    conditions = ["R.attr.enabled", "(!R.attr.requiresAdmin || 'admin' in P.roles)"]
    if "groups" in configuration:
        conditions.append(f"R.attr.group in {json.dumps(list(configuration['groups']))}")
    if "granted" in configuration:
        conditions.append(f"R.id in {json.dumps(list(configuration['granted']))}")
    conditions.append(f"R.attr.class <= {configuration['ceiling']}")
    rule = {
        "actions": ["call"],
        "effect": "EFFECT_ALLOW",
        "roles": ["user", "admin"],
        "condition": {"match": {"expr": " && ".join(conditions)}},
    }
    policy = {"version": "default", "resource": f"tool:{name}", "rules": [rule]}
    return {"apiVersion": "api.cerbos.dev/v1", "resourcePolicy": policy}


def request(facts: Json, question: Json) -> Request:
    actor, tool = question["actor"], question["tool"]
    principal = {"id": actor, "roles": ["admin" if actor in facts["admins"] else "user"]}
    resource = {"kind": f"tool:{question['configuration']}", "id": tool, "attr": facts["tools"].get(tool, UNREGISTERED)}
    body = {"principal": principal, "resources": [{"actions": ["call"], "resource": resource}]}
    return "POST", "/api/check/resources", body


def allows(client: Client, facts: Json, question: Json) -> bool:
    return bool(client.json(*request(facts, question))["results"][0]["actions"]["call"] == "EFFECT_ALLOW")
