"""Images that have the Ray image's files under another image id."""

import hashlib
import io
import json
import tarfile


def write_variant(store, image, marker, archive):
    """Write an OCI archive of the Ray image plus a label, or of the image itself if `marker` is None.

    It leaves out the layers, which every node already has.
    """
    config = (store / "config.json").read_bytes()
    if marker is not None:
        settings = json.loads(config)
        settings["config"]["Labels"] = {"sandbox.variant": marker}
        config = json.dumps(settings).encode()
    original = json.loads((store / "manifest.json").read_text())
    manifest = json.dumps({**original, "config": original["config"] | _describe(config)}).encode()
    entry = {
        "mediaType": original["mediaType"],
        "annotations": {"io.containerd.image.name": image},
        **_describe(manifest),
    }
    files = {
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
        "index.json": json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode(),
        **{f"blobs/{_describe(blob)['digest'].replace(':', '/')}": blob for blob in (config, manifest)},
    }
    with tarfile.open(archive, "w") as tar:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))


def _describe(blob):
    return {"digest": f"sha256:{hashlib.sha256(blob).hexdigest()}", "size": len(blob)}
