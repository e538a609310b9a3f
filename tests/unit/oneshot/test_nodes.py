import pytest

from rayvitals.oneshot import nodes


def node(id_, address, resources=(), **fields):
    listed = {"NodeID": id_, "Alive": True, "NodeManagerAddress": address, "Resources": dict.fromkeys(resources, 1)}
    return listed | fields


def test_live_nodes_are_named_by_address_and_grouped_by_kind():
    members = nodes.members(
        [
            node("a" * 56, "192.0.2.1", [nodes.HEAD_RESOURCE, "GPU"]),
            node("b" * 56, "192.0.2.1"),
            node("c" * 56, "192.0.2.2", ["GPU"]),
            node("d" * 56, "192.0.2.2", Alive=False),
            node("e" * 56, "192.0.2.3", ["GPU"], Labels={"ray.io/node-group": "large"}),
        ]
    )
    assert [(member.name, member.group, member.is_head) for member in members] == [
        ("192.0.2.1/aaaaaa", "headgroup", True),
        ("192.0.2.1/bbbbbb", "workers", False),
        ("192.0.2.2", "GPU workers", False),
        ("192.0.2.3", "large", False),
    ]


@pytest.mark.parametrize(
    ("flags", "ports"),
    [
        ({"min_worker_port": "10002", "max_worker_port": "10999"}, range(10002, 11000)),
        ({"min_worker_port": "60000", "max_worker_port": "0"}, range(60000, 65536)),
        ({"min_worker_port": "0", "max_worker_port": "0"}, ()),
        ({"min_worker_port": "10002", "max_worker_port": "10999", "worker_port_list": "7001,7000"}, (7000, 7001)),
        ({}, None),
    ],
)
def test_ports_are_read_from_the_raylet_s_flags(flags, ports):
    about = {"uses_tls": False, "python_match": None, "gcs-address": "[2001:db8::1]:7777", **flags}
    settings = nodes.described(nodes.members([node("a", "192.0.2.1")])[0], about).ray
    assert (settings.worker_ports, settings.gcs_port) == (ports, 7777)
