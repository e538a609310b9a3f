"""Configuring containerd, and talking to it."""

from sandbox.processes import run

PAUSE_IMAGE = "localhost/pause:1"
_CRI = "io.containerd.grpc.v1.cri"


def containerd_command(config, root, socket, cni_folder=None):
    """Write its configuration and return its command line. With no CNI folder it only stores images."""
    disabled = ["io.containerd.internal.v1.opt", *([] if cni_folder else [_CRI])]
    config.write_text(f"""
        version = 2
        root = "{root}"
        disabled_plugins = {disabled}
        [grpc]
        address = "{socket}"
        [plugins."{_CRI}"]
        sandbox_image = "{PAUSE_IMAGE}"
        restrict_oom_score_adj = true  # works without CAP_SYS_RESOURCE
        disable_apparmor = true  # a loaded profile is machine-wide
        disable_hugetlb_controller = true
        [plugins."{_CRI}".cni]
        bin_dir = "/usr/lib/cni"
        conf_dir = "{cni_folder}"
    """)
    return ["containerd", f"--config={config}"]


def ctr(socket, *args):
    """The command line of containerd's client, for the images that a kubelet sees."""
    return ["ctr", f"--address={socket}", "--namespace=k8s.io", *args]


def is_serving(socket):
    return socket.exists() and run(*ctr(socket, "version"), check=False).returncode == 0
