"""The sandbox's networks: a bridge in the control plane's, and a veth to each node's.

None is linked to the host's, and the control plane's has no default route, so nothing gets out.
"""

from sandbox.layout import CONTROL_IP, CONTROL_NETWORK, in_network
from sandbox.processes import run


def create_networks(nodes):
    for network in (CONTROL_NETWORK, *(node.network for node in nodes)):
        network.touch()
        # A new namespace inherits the host's IPv4 settings, so set those that matter.
        settings = "cd /proc/sys/net/ipv4; echo 1 > ip_forward; echo 0 > conf/all/send_redirects"
        run("unshare", f"--net={network}", "sh", "-ec", f"{settings}; ip link set lo up")

    commands = ["link add br0 up type bridge", f"address add {CONTROL_IP}/24 dev br0"]
    for node in nodes:
        commands += [f"link add {node.name} up master br0 type veth peer name eth0 netns {node.network}"]
    _ip(CONTROL_NETWORK, *commands, *_routes_to_pods(nodes))
    for node in nodes:
        _ip(
            node.network,
            "link set eth0 up",
            f"address add {node.ip}/24 dev eth0",
            f"route add default via {CONTROL_IP}",
            *_routes_to_pods(other for other in nodes if other != node),
        )


def pod_network(node):
    """Point-to-point links: even two pods of one node talk through its forward hook, where nft sees them."""
    addresses = {"type": "host-local", "subnet": node.pod_range, "routes": [{"dst": "0.0.0.0/0"}]}
    return {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}


def drop_rules(table, ip_a, ip_b, port):
    """An nft script that drops what either address sends to the other, or to that port of the other."""
    only = f"meta l4proto {{ tcp, udp }} th dport {port}" if port else ""
    return f"""
        table ip {table} {{
            chain forward {{
                type filter hook forward priority raw
                ip saddr {ip_a} ip daddr {ip_b} {only} drop
                ip saddr {ip_b} ip daddr {ip_a} {only} drop
            }}
        }}
    """


def _routes_to_pods(nodes):
    return [f"route add {node.pod_range} via {node.ip}" for node in nodes]


def _ip(network, *commands):
    run(*in_network(network), "ip", "-batch", "-", stdin="\n".join(commands) + "\n")
