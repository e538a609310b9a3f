def page(title, source, *parts):
    return "\n\n".join([f"# {title}", f"<!-- Generated from {source} by `make docs`. -->", *parts]) + "\n"


def table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def code(*words):
    return ", ".join(f"`{word}`" for word in words)
