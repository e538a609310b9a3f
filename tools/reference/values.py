import json

import yaml

from reference.markdown import code, page, table
from sandbox.processes import REPOSITORY

SOURCE = "helm/rayvitals/values.yaml"


def entries():
    """As (dotted name, default, comment). A mapping with no comment above it is a group of values."""
    text = (REPOSITORY / SOURCE).read_text()
    lines = text.splitlines()

    def walk(node, values, prefix):
        for key, child in node.value:
            above = lines[key.start_mark.line - 1].strip()
            if above.startswith("#") or not isinstance(child, yaml.MappingNode) or not child.value:
                yield prefix + key.value, values[key.value], above[2:] if above.startswith("#") else None
            else:
                yield from walk(child, values[key.value], f"{prefix}{key.value}.")

    return list(walk(yaml.compose(text), yaml.safe_load(text), ""))


def render():
    rows = [(code(name), code(json.dumps(default)), comment) for name, default, comment in entries()]
    return page("Chart values", SOURCE, table(("Value", "Default", "Meaning"), rows))
