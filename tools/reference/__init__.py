"""The pages of docs/ that are generated. `make docs` writes them, and a test checks that they are current."""

from reference import annotations, metrics, reasons, rights, values
from sandbox.processes import REPOSITORY

PAGES = {
    REPOSITORY / "docs" / f"{page.__name__.rpartition('.')[2]}.md": page.render
    for page in (annotations, metrics, reasons, rights, values)
}
