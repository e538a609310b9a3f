"""Build the operator's image from a source tree, load it in every node, and print its name.

It runs inside the sandbox: once at the start, to get ahead, and again for each install of the chart. The tree is
the working tree, unless an argument names another.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbox.builder import Builder, on_base
from sandbox.cache import cached, locked
from sandbox.containerd import ctr, is_serving
from sandbox.layout import existing_nodes
from sandbox.processes import REPOSITORY, run
from sandbox.waiting import wait_for
from sandbox.wheels import operator_wheels


def main(tree=REPOSITORY):
    builder = Builder(progress=print)
    with locked("operator"):
        folder = cached(_cache_name(tree), [builder.base_id, *_sources(tree)], lambda new: _build(builder, tree, new))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: _load(node, folder), existing_nodes()))
    print(_image(folder))


def _cache_name(tree):
    """The cache keeps one folder under each name, and another tree must not evict the working tree's."""
    return "operator-image" if tree == REPOSITORY else f"operator-image-{tree.name}"


def _image(folder):
    return f"localhost/rayvitals:{folder.name}"


def _sources(tree):
    """The name and content of each file in the build context, which .dockerignore lists by `!` lines."""
    lines = (tree / ".dockerignore").read_text().splitlines()
    for name in ["Dockerfile", *(line[1:] for line in lines if line.startswith("!"))]:
        for path in sorted([tree / name, *(tree / name).rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                yield from (str(path.relative_to(tree)), path)


def _build(builder, tree, folder):
    flags = ("--layers", *on_base(operator_wheels(tree)))  # cached layers keep the dependencies
    with builder.replacing_cached_layers():
        builder.build_archive(folder / "image.tar", _image(folder), tree / "Dockerfile", tree, *flags)


def _load(node, folder):
    wait_for(f"containerd on {node.name}", lambda: is_serving(node.socket), timeout=900)
    if _image(folder) not in run(*ctr(node.socket, "images", "list", "--quiet")).stdout.split():
        run(*ctr(node.socket, "images", "import", folder / "image.tar"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
