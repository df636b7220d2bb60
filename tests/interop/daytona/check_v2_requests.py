"""Checks request bodies against the SDK's models, as the newer platform has no schema."""

import importlib
import json
import sys
from pathlib import Path

# By the last segment of the path.
MODELS = {
    "sandboxes": ("api", "CreateSandboxRequest"),
    "from-snapshot": ("api", "CreateSandboxFromSnapshotRequest"),
    "lifecycle-policy": ("api", "UpdateSandboxLifecyclePolicyRequest"),
    "access-token": ("api", "MintSandboxAccessTokenRequest"),
    "snapshots": ("api", "CreateSandboxSnapshotRequest"),
    "3000": ("api", "SetSandboxPortRequest"),
    "signed-preview-urls": ("api", "CreateSandboxSignedPreviewUrlRequest"),
    "processes": ("toolbox", "CreateProcessRequest"),
    "stdin": ("toolbox", "StdinRequest"),
    "resize": ("toolbox", "ResizeRequest"),
    "signals": ("toolbox", "SignalRequest"),
}


def model(package, name):
    module = "".join(f"_{it.lower()}" if it.isupper() else it for it in name)[1:]
    path = f"daytona.v2._gen.{package}.models.{module}"
    return getattr(importlib.import_module(path), name)


def check_known(value):
    """A model keeps the fields that it does not know apart."""
    if isinstance(value, list):
        for item in value:
            check_known(item)
    elif hasattr(type(value), "model_fields"):
        assert not getattr(value, "additional_properties", None), value
        for name in type(value).model_fields:
            check_known(getattr(value, name))
    else:
        assert getattr(value, "value", None) != "unknown_default_open_api"


def check_kept(sent, understood):
    if isinstance(sent, dict):
        for name, value in sent.items():
            check_kept(value, understood[name])
    elif isinstance(sent, list):
        for pair in zip(sent, understood, strict=True):
            check_kept(*pair)
    else:
        assert sent == understood, (sent, understood)


seen = set()
for request in json.loads(Path(sys.argv[1]).read_text()):
    route = request["path"].rsplit("/", 1)[1]
    parsed = model(*MODELS[route]).from_dict(request["body"])
    check_known(parsed)
    check_kept(request["body"], parsed.to_dict())
    seen.add(route)
assert seen == set(MODELS), f"never sent: {set(MODELS) - seen}"
