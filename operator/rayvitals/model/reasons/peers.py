"""PeersReachable."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, OK, UNKNOWN, WARNING, declare

REACHABLE = declare("Reachable", Condition.PEERS, OK, "Pods reach the head and each other")
GCS_NOT_LISTENING = declare(
    "GCSNotListening",
    Condition.PEERS,
    ERROR,
    "Nothing listens on the head's GCS port",
    "Read the log of the head's Ray container",
)
HEAD_UNREACHABLE = declare(
    "HeadUnreachable",
    Condition.PEERS,
    ERROR,
    "Pods cannot connect to the head's GCS",
    "Allow that port in NetworkPolicies and in firewalls between the nodes",
)
OPEN_ALL_PORTS = "Ray and training need all TCP ports between the cluster's pods: check NetworkPolicies and firewalls"
PEER_UNREACHABLE = declare(
    "PeerUnreachable",
    Condition.PEERS,
    ERROR,
    "Connections fail between two pods, or between scattered pairs",
    OPEN_ALL_PORTS,
)
POD_UNREACHABLE = declare(
    "PodUnreachable",
    Condition.PEERS,
    ERROR,
    "All of one pod's connections fail, in one direction or both",
    OPEN_ALL_PORTS,
)
NODE_PAIR_UNREACHABLE = declare(
    "NodePairUnreachable",
    Condition.PEERS,
    ERROR,
    "Connections fail between the pods of two nodes, or within one",
    OPEN_ALL_PORTS,
)
NODE_UNREACHABLE = declare(
    "NodeUnreachable", Condition.PEERS, ERROR, "All of one node's connections fail", OPEN_ALL_PORTS
)
GROUP_UNREACHABLE = declare(
    "GroupUnreachable", Condition.PEERS, ERROR, "All of one group's connections fail", OPEN_ALL_PORTS
)
PORTS_BLOCKED = declare(
    "PortsBlocked",
    Condition.PEERS,
    ERROR,
    "Connections fail between all pods or all nodes, on some class of port or on every port",
    OPEN_ALL_PORTS,
)
MTU_BLACK_HOLE = declare(
    "MTUBlackHole",
    Condition.PEERS,
    ERROR,
    "Connections open, but full-size packets are lost, so transfers hang",
    "Lower the pod network's MTU to what the path carries, or let ICMP through",
)
CONNECTION_INTERCEPTED = declare(
    "ConnectionIntercepted",
    Condition.PEERS,
    ERROR,
    "Something accepts connections in a pod's place, and does not pass them on",
    "Exclude traffic between the cluster's pods from the service mesh or proxy",
)
OTHER_FAMILY_UNREACHABLE = declare(
    "OtherFamilyUnreachable",
    Condition.PEERS,
    WARNING,
    "Dual-stack pods reach each other only in the address family that Ray uses",
    "Gloo and NCCL may choose the other: check its routes and firewall rules",
)
SERVICE_UNREACHABLE = declare(
    "ServiceUnreachable",
    Condition.PEERS,
    ERROR,
    "Pods reach the GCS at the head's address, but not at its Service's",
    "Check kube-proxy on those nodes, and the Service's targetPort",
)
SERVICE_LACKS_PORT = declare(
    "ServiceLacksGCSPort",
    Condition.PEERS,
    ERROR,
    "The head Service has a cluster IP, but not the GCS port",
    "Declare it among the head container's ports, then delete the Service for KubeRay to make again",
)
HAIRPIN_BLOCKED = declare(
    "HeadCannotReachItsService",
    Condition.PEERS,
    WARNING,
    "The head cannot connect to its own Service, as a driver or job submitter in its pod may",
    "Turn on hairpin mode in the network plugin, or use a headless Service",
)
WRONG_ADVERTISED_ADDRESS = declare(
    "WrongAdvertisedAddress",
    Condition.PEERS,
    ERROR,
    "Ray tells its peers an address that does not lead to the pod",
    "Remove node-ip-address from rayStartParams, or set it to the pod's address",
)
INTERFACE_NOT_FOUND = declare(
    "InterfaceNotFound",
    Condition.PEERS,
    ERROR,
    "`NCCL_SOCKET_IFNAME` or `GLOO_SOCKET_IFNAME` matches no interface. On the head alone, it is a warning",
    "Name an interface that the pod has, or unset the variable",
)
HTTP_PROXIED = declare(
    "ClusterTrafficProxied",
    Condition.PEERS,
    WARNING,
    "Proxy variables would catch HTTP requests within the cluster",
    "Add .svc, .svc.cluster.local and the pod network's range to no_proxy",
)
GRPC_PROXIED = declare(
    "GRPCProxied",
    Condition.PEERS,
    ERROR,
    "With `RAY_grpc_enable_http_proxy`, proxy variables catch Ray's own connections",
    "Add the cluster's domain and the pod network's range to no_proxy",
)
CLOCK_SKEW = declare(
    "ClockSkew",
    Condition.PEERS,
    WARNING,
    "A node's clock is over 5 s from the others",
    "Check that node's time synchronisation",
)
ENDPOINT_UNREACHABLE = declare(
    "EndpointUnreachable",
    Condition.PEERS,
    ERROR,
    "A declared endpoint does not accept a connection",
    "Check that it is up, and that egress to it is allowed",
)
ENDPOINT_NOT_DIALLED = declare(
    "EndpointNotDialled",
    Condition.PEERS,
    UNKNOWN,
    "A declared endpoint has no address that may be dialled",
    "Correct it in rayvitals.io/endpoints",
)
NO_REPLY = declare(
    "NoReply",
    Condition.PEERS,
    UNKNOWN,
    "A connection is accepted, but the right reply does not come",
    "Look for a proxy in the path, or a process that is frozen or starved of CPU",
)
