import errno
import io
from pathlib import Path

import numpy as np
import pytest

from extender.history.file import FILE_NAME, DamagedHistoryError, load_history, save_history
from extender.local import objects
from sim.clock import ManualClock
from sim.layout import CPU, DAY_SECONDS, GIB, HOUR_SECONDS
from sim.state.cluster_state import ClusterState
from sim.state.pods import Pod
from tests.extender.calling import metric, scores
from tests.extender.offline import NOW
from tests.extender.scripted_server import steady_cluster

SAMPLE = Path(__file__).parent / "version-1"
WEB = Pod("1", "shop/Deployment/web", (1, GIB))


def lived_in():
    """Thirty hours in which a pod used 1, 2, 3 ... cores, on a node that used half a core more."""
    state = ClusterState(NOW - 30 * HOUR_SECONDS)
    node = np.array([state.set_node("n0", (64, 64 * GIB))])
    pod = np.array([state.place(WEB, 0, state.now)])
    for hour in range(1, 31):
        now = NOW + (hour - 30) * HOUR_SECONDS
        state.record_pods(pod, np.array([[hour, GIB]]), now)
        state.record_nodes(node, np.array([[hour + 0.5, 2 * GIB]]), now)
        state.refresh(now)
    return state


def loaded(folder, now=NOW):
    state = ClusterState(now)
    assert load_history(folder, state)
    return state


def test_a_loaded_history_forecasts_as_the_saved_one_did(tmp_path):
    before = lived_in()
    save_history(tmp_path, before)
    after = loaded(tmp_path)
    after.place(WEB, after.set_node("n0", (64, 64 * GIB)), NOW)
    for state in (before, after):
        state.record_pods(np.array([0]), np.array([[10.0, GIB]]), NOW + 60)
        state.record_nodes(np.array([0]), np.array([[11.0, 2 * GIB]]), NOW + 60)
        state.refresh(NOW + 60)
    np.testing.assert_array_equal(after.nodes.shares[0], before.nodes.shares[0])


def test_the_version_1_sample_opens():
    state = loaded(SAMPLE)
    assert (list(state.workloads), list(state.remainders)) == ([WEB.workload], ["n0"])
    cores = state.workloads.week(np.array([0]))[0][0, CPU]
    assert (cores[0], cores[-29:].tolist()) == (30, list(range(1, 30)))
    assert state.remainders.latest[0].tolist() == [0.5, GIB]


@pytest.mark.parametrize(("days_later", "hours"), [(1, 30), (6, 24), (8, 0), (-1, 6)])
def test_only_the_hours_of_the_present_week_are_loaded(days_later, hours):
    assert loaded(SAMPLE, NOW + days_later * DAY_SECONDS).workloads.hours_known(np.array([0])) == hours


def rewritten(**changes):
    archive = io.BytesIO()
    np.savez(archive, **dict(np.load(SAMPLE / FILE_NAME)) | changes)
    return archive.getvalue()


WHOLE = (SAMPLE / FILE_NAME).read_bytes()
DAMAGE = {
    "empty": lambda: b"",
    "cut off": lambda: WHOLE[:-100],
    "one bit": lambda: WHOLE[:1500] + bytes([WHOLE[1500] ^ 1]) + WHOLE[1501:],
    "another file": lambda: b"time,cpu\n",
    "a later version": lambda: rewritten(version=2),
    "a wrong shape": lambda: rewritten(**{"remainders.peak": np.zeros((1, 2, 24))}),
    "a pickle": lambda: rewritten(hour=np.array([print], object)),
}


@pytest.mark.parametrize("damaged", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_is_refused_whole(tmp_path, damaged):
    (tmp_path / FILE_NAME).write_bytes(damaged())
    state = ClusterState(NOW)
    with pytest.raises(DamagedHistoryError):
        load_history(tmp_path, state)
    assert len(state.workloads) == len(state.remainders) == 0


def test_each_corrupt_file_is_set_aside_with_a_warning_and_never_overwritten(tmp_path, caplog):
    with steady_cluster({"n0": 0.5}) as server:
        for content in (b"first", b"second"):
            (tmp_path / FILE_NAME).write_bytes(content)
            with server.extender(tmp_path, state_dir=tmp_path) as extender:
                assert metric(extender, "history_corrupt_files_total") == 1
    assert [path.read_bytes() for path in sorted(tmp_path.glob("*.corrupt-*"))] == [b"first", b"second"]
    assert [record.kept.name for record in caplog.records] == [
        "history.npz.corrupt-1",
        "history.npz.corrupt-2",
    ]
    assert list(loaded(tmp_path).remainders) == ["n0"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_leaves_the_saved_history_whole_and_the_next_save_works(tmp_path, caplog):
    save_history(tmp_path, lived_in())
    saved, clock = (tmp_path / FILE_NAME).read_bytes(), ManualClock(NOW + 60)
    with (
        steady_cluster({"n1": 0.5}, clock) as server,
        server.extender(tmp_path, clock, state_dir=tmp_path) as extender,
    ):
        (tmp_path / f".{FILE_NAME}.draft").symlink_to("/dev/full")
        extender.run(extender.service.save())
        assert "No space left" in caplog.records[-1].error
        assert metric(extender, "history_saves_total", result="error") == 1
        assert (tmp_path / FILE_NAME).read_bytes() == saved
    assert list(loaded(tmp_path).remainders) == ["n0", "n1"]


def test_after_a_restart_running_pods_are_not_taken_for_new_ones(tmp_path):
    """With node metrics alone, a pod taken for new would be added on top of the usage that it causes."""
    running = objects.pod("running", 8, node_name="n0") | {"status": {"startTime": "2025-01-01T00:00:00Z"}}
    clock = ManualClock(NOW)
    with steady_cluster({"n0": 0.5}, clock, [running]) as server:
        for hours in (1, 2):
            with server.extender(tmp_path, clock, state_dir=tmp_path) as extender:
                assert extender.service.state.nodes.shares[0, CPU] == pytest.approx(0.5)
                assert extender.service.state.remainders.hours_known(np.array([0])) == hours
            clock.seconds += HOUR_SECONDS


def test_a_replica_that_is_never_asked_keeps_the_same_history_and_answers_alike(tmp_path):
    clock, shares, pod = ManualClock(NOW), {"nightly": 0.95, "steady": 0.3}, objects.pod("web", 2)
    with (
        steady_cluster(shares, clock) as server,
        server.extender(tmp_path, clock) as leader,
        server.extender(tmp_path, clock) as standby,
    ):
        for _ in range(3):
            scores(leader, pod, shares)
            clock.seconds += HOUR_SECONDS
            leader.poll()
            standby.poll()
            shares["nightly"] = 0.2
        assert standby.service.state.remainders.hours_known(np.array([0, 1])).tolist() == [4, 4]
        assert scores(standby, pod, shares) == scores(leader, pod, shares) != {}


@pytest.mark.parametrize("days_off", [30, -30, 6, -1])
def test_a_run_with_a_wrong_clock_is_warned_of_and_leaves_the_saved_history_whole(tmp_path, caplog, days_off):
    save_history(tmp_path, lived_in())
    clock = ManualClock(NOW + days_off * DAY_SECONDS)
    for _ in range(2):
        with (
            steady_cluster({"n0": 0.5}, clock) as server,
            server.extender(tmp_path, clock, state_dir=tmp_path),
        ):
            pass
    # Six days may simply have passed.
    assert any("by our clock" in each.message for each in caplog.records) == (days_off != 6)
    state = loaded(tmp_path)
    cores = state.workloads.week(np.array([state.workloads.row_of[WEB.workload]]))[0][0, CPU]
    assert (cores[0], cores[-29:].tolist()) == (30, list(range(1, 30)))


def test_a_file_that_merely_cannot_be_read_stays_and_is_taken_up_when_it_can(tmp_path, monkeypatch):
    save_history(tmp_path, lived_in())
    saved, clock, read_bytes = (tmp_path / FILE_NAME).read_bytes(), ManualClock(NOW), Path.read_bytes

    def failing(path):
        if path.name == FILE_NAME:
            raise OSError(errno.EIO, "Input/output error")
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", failing)
    with (
        steady_cluster({"new": 0.5}, clock) as server,
        server.extender(tmp_path, clock, state_dir=tmp_path) as extender,
    ):
        extender.run(extender.service.save())
        assert metric(extender, "history_saves_total", result="error") == 1
        assert metric(extender, "history_corrupt_files_total") == 0
        monkeypatch.undo()
        assert (tmp_path / FILE_NAME).read_bytes() == saved
    state = loaded(tmp_path)
    assert set(state.remainders) == {"n0", "new"} and state.workloads.hours_known(np.array([0])) == 30
