"""Build the operator's image from the working tree, load it in every node, and print its name.

It runs inside the sandbox: once at the start, to get ahead, and again for each install of the chart.
"""

import tomllib
from concurrent.futures import ThreadPoolExecutor

from sandbox.builder import Builder
from sandbox.cache import cached, locked
from sandbox.containerd import ctr, is_serving
from sandbox.layout import existing_nodes
from sandbox.processes import REPOSITORY, run
from sandbox.waiting import wait_for


def main():
    builder = Builder(progress=print)
    with locked("operator"):
        folder = cached("operator-image", [builder.identity, *_sources()], lambda new: _build(builder, new))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: _load(node, folder), existing_nodes()))
    print(_image(folder))


def _image(folder):
    return f"localhost/rayvitals:{folder.name}"


def _sources():
    """The name and content of each file in the build context, which .dockerignore lists by `!` lines."""
    lines = (REPOSITORY / ".dockerignore").read_text().splitlines()
    for name in ["Dockerfile", *(line[1:] for line in lines if line.startswith("!"))]:
        for path in sorted([REPOSITORY / name, *(REPOSITORY / name).rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                yield from (str(path.relative_to(REPOSITORY)), path)


def _build(builder, folder):
    backend = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["build-system"]["requires"]
    pinned = (REPOSITORY / "requirements" / "runtime.txt").read_text().splitlines()
    on_base = builder.on_base(builder.wheels("operator", [*pinned, *backend]))
    builder.build(_image(folder), REPOSITORY / "Dockerfile", REPOSITORY, "--layers", *on_base)
    builder.export(_image(folder), folder / "image.tar")


def _load(node, folder):
    wait_for(f"containerd on {node.name}", lambda: is_serving(node.socket), timeout=900)
    if _image(folder) not in run(*ctr(node.socket, "images", "list", "--quiet")).stdout.split():
        run(*ctr(node.socket, "images", "import", folder / "image.tar"))


if __name__ == "__main__":
    main()
