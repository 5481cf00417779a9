"""Workers on Ray: on this machine, and on a real cluster of two nodes on loopback."""

import ipaddress
import itertools
import os
import random
import socket
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import commands
import psutil
import pytest
import ray
import tiny
from commands import assert_same_trials, introspect
from ray.cluster_utils import Cluster

import introspection_probes as ip
from introspection_probes.backends.local import answers
from introspection_probes.backends.local.models import ModelPool
from introspection_probes.backends.local.workers import pool as pools
from introspection_probes.backends.local.workers.cluster import private
from introspection_probes.backends.local.workers.pool import WorkerPool
from introspection_probes.backends.local.workers.shares import next_piece, shares
from introspection_probes.runs.store.folder import RunFolder
from introspection_probes.runs.study import Study
from introspection_probes.runs.subjects import subjects
from introspection_probes.trials.requests import SCORES, Item, Score

PROMPTS = [f"{passage} is open, and question {number:02}" for passage in ("Bread", "Ocean") for number in range(20)]


@pytest.mark.parametrize("seed", range(20))
def test_shares_hold_each_trial_once(seed):
    rng = random.Random(seed)
    prompts = sorted("".join(rng.choices("ab", k=6)) for _ in range(rng.randrange(60)))
    queues, taken = shares(prompts, rng.randint(1, 9), size := rng.randint(1, 9)), []
    while piece := next_piece(rng.choice(queues), queues):
        assert len(piece) <= size
        taken += piece
    assert sorted(taken) == list(range(len(prompts)))


def test_a_border_falls_between_prefixes():
    prompts = [f"{passage}: {number:02}" for passage, count in (("one", 45), ("two", 55)) for number in range(count)]
    assert [list(queue) for queue in shares(prompts, 2, 100)] == [[range(45)], [range(45, 100)]]


def whereabouts(worker_pool, source, read=None):
    """Takes a step, and says who scored each prompt."""

    def located(model, items):
        place = {"pid": os.getpid(), "node": ray.get_runtime_context().get_node_id()}
        return [place | each for each in answers.answer(SCORES, model, items)]

    def registered():
        """A request that tells each process, as it arrives there, how to answer it."""
        kind = type("Located", (Score,), {"__reduce__": lambda self: (registered, ())})
        answers.answer.register(kind, lambda request, model, items: (read or located)(model, items))
        return kind(piece=20)

    request, items = registered(), [Item(ip.Trial(text), {}) for text in PROMPTS]
    with ModelPool(subjects(Study("framing"), source, {}, None, 0)) as model_pool:
        model = model_pool.model(subject := model_pool.subjects[0])
        done = dict(worker_pool.read(subject, model, request, items, PROMPTS))
    return [each for piece in sorted(done, key=min) for each in done[piece]]


def first_step(worker_pool, source, is_wanted):
    """Others do the work until a worker is ready. It starts at a low priority, so it needs the pauses."""
    for _ in range(600):
        if is_wanted(step := whereabouts(worker_pool, source)):
            return step
        time.sleep(1)
    pytest.fail("a worker never took a share")


def test_a_local_ray_keeps_to_loopback_and_goes_with_the_pool(model):
    before = set(psutil.Process().children(recursive=True))
    with WorkerPool(2) as worker_pool:
        found = first_step(worker_pool, model, lambda step: step[-1]["pid"] != os.getpid())
        started = set(psutil.Process().children(recursive=True)) - before
        listening = [
            each.laddr.ip
            for process in {*started, psutil.Process()}
            for each in process.net_connections()
            if each.status == "LISTEN"
        ]
        programs = " ".join(word for process in started for word in process.cmdline())
    assert [each["pid"] == os.getpid() for each in found] == [True] * 20 + [False] * 20
    assert [each["logprob"] for each in found] == pytest.approx(ip.score(model, PROMPTS).tolist(), abs=1e-3)
    addresses = [ipaddress.ip_address(each) for each in listening]
    assert addresses and all((getattr(each, "ipv4_mapped", None) or each).is_loopback for each in addresses)
    assert "raylet" in programs and "dashboard.py" not in programs
    deadline = time.monotonic() + 90
    while any(map(is_alive, started)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.fixture(scope="module")
def address():
    with private():
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
        cluster.add_node(num_cpus=1)
    yield cluster.address
    cluster.shutdown()


@pytest.mark.slow
def test_a_run_on_two_nodes_outlives_a_worker(address, model_folder, small_run, tmp_path, monkeypatch, caplog):
    outcome, killed = WorkerPool._outcome, []

    def watched(self, hand, task, queues):
        yield from outcome(self, hand, task, queues)
        if hand.actor and not killed and len(RunFolder(tmp_path).stored()) > 600:
            killed.append(psutil.Process(ray.get(hand.actor.__ray_call__.remote(lambda _: os.getpid()))))
            killed[0].kill()

    monkeypatch.setattr(WorkerPool, "_outcome", watched)
    result = introspect(*commands.small_run(model_folder), "--out", tmp_path, "--workers", 2, "--address", address)
    assert result.exit_code == 0, result.stderr
    assert killed and "being replaced" in caplog.text
    assert_same_trials(ip.load_run(tmp_path).trials, small_run.trials)


@pytest.mark.slow
def test_each_node_takes_a_prefix_and_a_dead_worker_is_replaced(address, model_folder, tmp_path, monkeypatch):
    def on_both_nodes():
        return first_step(worker_pool, model_folder, lambda step: len({each["node"] for each in step}) == 2)

    with WorkerPool(2, address) as worker_pool:
        first = on_both_nodes()
        assert [len(list(group)) for _, group in itertools.groupby(each["node"] for each in first)] == [20, 20]
        psutil.Process(first[0]["pid"]).kill()
        pids = {each["pid"] for each in on_both_nodes()}
        assert first[0]["pid"] not in pids and first[-1]["pid"] in pids

        monkeypatch.setattr(pools, "_MOST_DEATHS", 0)
        with pytest.raises(ip.InputError, match="A worker died"):
            whereabouts(worker_pool, model_folder, lambda *_: os._exit(1))

        other = tiny.model(seed=1)
        with ModelPool(subjects(Study("framing"), model_folder, {}, None, 0)) as model_pool:
            model_pool.model(subject := model_pool.subjects[0])
            subject.about["identity"] = other.identity
            with pytest.raises(ip.InputError, match=r"A worker on .* no longer has the weights"):
                list(worker_pool.read(subject, other, SCORES, [Item(ip.Trial("a"), {})], ["a"]))


def test_a_model_whose_library_is_patched_stays_in_this_process(model, monkeypatch):
    monkeypatch.setattr(type(model.stack.blocks[0].mlp), "forward", lambda self, hidden: hidden)
    monkeypatch.setattr(WorkerPool, "_share", lambda *given: pytest.fail("a worker would run the library's own code"))
    with WorkerPool(2) as worker_pool:
        assert len(whereabouts(worker_pool, model, partial(answers.answer, SCORES))) == len(PROMPTS)


def test_bad_requests_for_workers(model_folder, tmp_path, monkeypatch):
    words = ["run", "framing", "--model", model_folder, "--out", tmp_path]
    assert "from 1 to 1024" in introspect(*words, "--workers", 0).stderr
    assert "HOST:PORT" in introspect(*words, "--address", "nonsense").stderr
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Cannot reach" in introspect(*words, "--address", f"127.0.0.1:{deaf.getsockname()[1]}").stderr
    monkeypatch.setattr(pools, "find_spec", lambda name: None)
    assert "[ray]" in introspect(*words, "--workers", 2).stderr
    assert not list(Path(tmp_path).iterdir())
