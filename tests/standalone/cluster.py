"""A real Ray cluster with token authentication: a head and two workers, and a laptop that is no node."""

import contextlib
import secrets
from concurrent.futures import ThreadPoolExecutor

from standalone import software
from standalone.machines import HOME, SHARED, Lan

NODE = "/opt/node"  # Ray, and no rayvitals
CALLER = "/opt/caller"  # Ray, and the wheel
BARE = "/opt/bare"  # the wheel, and no Ray
RAYVITALS = f"{CALLER}/bin/rayvitals"
PYTHON = f"{CALLER}/bin/python"
RAY_START = (
    *(f"{NODE}/bin/python", "-m", "ray.scripts.scripts", "start", "--object-store-memory=80000000"),
    # Fixed, as behind a firewall, so that Ray itself works with the ephemeral range blocked.
    *("--node-manager-port=6380", "--object-manager-port=6381"),
)


class Cluster:
    def __init__(self, machines):
        self.head, self.one, self.two, self.laptop = self.machines = machines
        self.nodes = machines[:3]
        self.address = f"{self.head.address}:6379"
        self.client_address = f"ray://{self.head.address}:10001"

    def install(self, wheel):
        token, copy = secrets.token_hex(32), f"{SHARED}/{wheel.name}"
        self.head.path(copy).write_bytes(wheel.read_bytes())
        for machine in self.machines:
            machine.variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token, "RAY_USAGE_STATS_ENABLED": "0"}
            # Without this file a head asks three clouds' metadata services, even with usage reporting off.
            machine.write(f"{HOME}/ray_bootstrap_config.yaml", "{}\n")
        for node in self.nodes:
            software.make_venv(node, NODE, ["/opt/ray"])
        for machine in (self.head, self.laptop):
            software.make_venv(machine, CALLER, ["/opt/ray", "/opt/dependencies"], copy)
        software.make_venv(self.laptop, BARE, ["/opt/dependencies"], copy)
        self.head.path(copy).unlink()

    def start_ray(self):
        def start(node, *options):
            # To a file, since Ray's daemons would hold a pipe open.
            logged = (
                "sh",
                "-c",
                '"$@" > /tmp/start.log 2>&1 || { tail /tmp/start.log /tmp/ray/*_latest/logs/raylet.*; exit 1; }',
                "sh",
            )
            # With gRPC's fork handlers, the Ray Client server's child now and then crashes as it starts.
            node.run(*logged, *RAY_START, f"--node-ip-address={node.address}", *options, GRPC_ENABLE_FORK_SUPPORT=0)

        head = ("--head", "--num-cpus=0", "--include-dashboard=false", "--ray-client-server-port=10001")
        worker = (f"--address={self.address}", "--num-cpus=1")
        start(self.head, *head)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: start(node, *worker), self.nodes[1:]))


@contextlib.contextmanager
def running(folder):
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        wheel = pool.submit(software.build_wheel, folder)
        for fetch in [pool.submit(each) for each in (software.ray_library, software.dependencies)]:
            fetch.result()
        lan = Lan(folder)
        stack.callback(lan.stop)
        cluster = Cluster(lan.start())
        cluster.install(wheel.result())
        cluster.start_ray()
        yield cluster
