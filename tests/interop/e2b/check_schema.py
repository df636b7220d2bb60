"""Checks recorded HTTP traffic against an OpenAPI file: check_schema.py SPEC TRAFFIC."""

import json
import re
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml
from jsonschema import Draft202012Validator


def modernised(node):
    """Rewrites OpenAPI 3.0's `nullable` as JSON Schema."""
    if isinstance(node, list):
        return [modernised(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {str(key): modernised(value) for key, value in node.items()}
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node


def resolved(spec, node):
    if "$ref" not in node:
        return node
    target = spec
    for key in node["$ref"].split("/")[1:]:
        target = target[key]
    return target


def find_operation(spec, method, path):
    for template in sorted(spec["paths"], key=lambda template: template.count("{")):
        pattern = re.sub(r"\{\w+\}", "[^/]+", template.replace("{path}", ".+"))
        if re.fullmatch(pattern, path) and method in spec["paths"][template]:
            return spec["paths"][template][method]
    return None


def body_problems(spec, holder, body, is_ours):
    content = resolved(spec, holder).get("content", {})
    schema = content.get("application/json", {}).get("schema")
    if schema is None or body is None:
        return
    validator = Draft202012Validator({**schema, "components": spec["components"]})
    yield from (error.message for error in validator.iter_errors(body))
    if is_ours:
        # A server ignores a misspelt field.
        known = resolved(spec, schema).get("properties", {})
        yield from (f"unknown field {name}" for name in body if name not in known)


def problems(spec, exchange):
    uri = urlsplit(exchange["uri"])
    operation = find_operation(spec, exchange["method"].lower(), uri.path)
    if operation is None:
        yield "no such operation"
        return
    parameters = [resolved(spec, it) for it in operation.get("parameters", [])]
    known = {it["name"] for it in parameters if it["in"] == "query"}
    yield from (f"unknown parameter {it}" for it in parse_qs(uri.query).keys() - known)
    request = operation.get("requestBody", {})
    yield from body_problems(spec, request, exchange["request"], True)
    response = operation["responses"].get(str(exchange["status"]))
    if response is None:
        yield f"undocumented status {exchange['status']}"
    else:
        yield from body_problems(spec, response, exchange["response"], False)


def main(spec_file, traffic_file):
    spec = modernised(yaml.safe_load(Path(spec_file).read_text()))
    traffic = json.loads(Path(traffic_file).read_text())
    assert traffic, "there was no traffic to check"
    found = {
        f"{exchange['method']} {exchange['uri']}: {problem}"
        for exchange in traffic
        for problem in problems(spec, exchange)
    }
    sys.exit("\n".join(sorted(found)) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
