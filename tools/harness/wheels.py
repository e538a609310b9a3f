"""The sandbox has no package index, so the tests make the wheels that pods install."""

import io
import zipfile


def empty_wheel(name, version="1.0"):
    """Returns its file name and its bytes."""
    stem, content = f"{name.replace('-', '_')}-{version}", io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{stem}-py3-none-any.whl", content.getvalue()
