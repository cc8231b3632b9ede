from extender.config.schema import Config
from extender.local import objects
from sim.state.pods import Pod
from tests.extender.offline import Offline

NAMES = ["a", "b", "c", "gpu"]


def test_names_follow_the_nodes_as_they_come_go_and_change():
    extender = Offline({"a": 0.1, "b": 0.1})
    keys = extender.state.nodes.keys

    def found():
        return [
            [keys[row] for row in extender.mirror.rows_of(NAMES, Pod("p", "w", (1, 1)), only_scorable)]
            for only_scorable in (True, False)
        ]

    assert found() == [["a", "b"], ["a", "b"]]
    extender.mirror.drop_node("a")
    assert found() == [["b"], ["b"]]
    extender.add_node(objects.node("gpu", extended={"nvidia.com/gpu": 1}), 0.1)
    assert found() == [["b"], ["b", "gpu"]]
    extender.add_node(objects.node("b", extended={"nvidia.com/gpu": 1}), 0.1)
    assert found() == [[], ["b", "gpu"]]
    extender.mirror.configure(Config(accelerator_resources=()))
    assert found() == [["b", "gpu"], ["b", "gpu"]]
    extender.add_node(objects.node("b", 0), None)
    assert found() == [["gpu"], ["gpu"]]
