from rayvitals.checks.network import matrix


def drawn(cluster):
    return matrix.as_text(cluster.state(), lambda text, _: text)


def test_each_cell_says_which_classes_of_port_are_blocked(simulated):
    def is_blocked(source, to):
        return (source, to.peer) == ("1", "2") or (source == "3" and to.kind in ("gcs", "ephemeral"))

    assert drawn(simulated(4).answer("1", "2", "3").dial(is_blocked)).splitlines()[:5] == [
        "from \\ to             1  2  3  4",
        " 1 192.0.2.1 (head)   -  X  o  ?",
        " 2 192.0.2.2          o  -  o  ?",
        " 3 192.0.2.3         ge  e  -  ?",
        " 4 192.0.2.4          ?  ?  ?  -",
    ]


def test_it_is_drawn_only_for_a_failure_among_at_most_32_nodes(simulated):
    def cut_off(count):
        return simulated(count).answer().dial(lambda source, to: to.peer == "2")

    assert drawn(simulated().answer().dial()) is None
    assert max(map(len, drawn(cut_off(32)).splitlines())) <= 120
    large = cut_off(33)
    assert (drawn(large), large.found()) == (None, {("NodeUnreachable", "192.0.2.2")})
