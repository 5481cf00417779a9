"""Whatever happens to a run, the same command afterwards gives the trials of an undisturbed one."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time

import commands
import pytest
import tiny
import torch
from commands import assert_same_trials, introspect, started, trials, wait_until

import introspection_probes as ip
from introspection_probes.engine.budget import Budget
from introspection_probes.engine.packed import Packed
from introspection_probes.engine.stack import Stack
from introspection_probes.files import write_text
from introspection_probes.runs.store.folder import RunFolder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture(scope="module", params=["brief", pytest.param("injected-thoughts", marks=pytest.mark.slow)])
def command(request, model_folder):
    return commands.brief_run(model_folder) if request.param == "brief" else commands.small_run(model_folder)


@pytest.fixture(scope="module")
def undisturbed(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    introspect(*command, "--out", folder)
    return folder


@pytest.fixture
def words(command, out):
    return [*command, "--out", out]


@pytest.fixture
def resume(words, out, undisturbed, monkeypatch):
    """Gives the command again, and checks that it ran just what was not stored."""

    def resumed():
        kept, added, add_piece = RunFolder(out).stored(), [], RunFolder.add_piece
        monkeypatch.setattr(RunFolder, "add_piece", lambda self, new: (added.extend(new), add_piece(self, new)))
        assert introspect(*words).exit_code == 0
        assert kept and len(kept) + len(added) == len(trials(undisturbed))
        assert_same_trials(trials(out), trials(undisturbed))
        assert not list(out.rglob("*.draft"))

    return resumed


def pieces(out):
    return list(out.glob("pieces/*.parquet"))


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.slow)])
def test_kills_at_random_moments(kills, words, out, log, resume):
    """Half fall into a write, and the rest anywhere from the start to a while after the next piece."""
    rng, stored = random.Random(0), {}
    for _ in range(kills):
        for draft in out.rglob("*.draft"):
            draft.rename(draft.with_suffix(".left"))
        process, moment, before = started(words, log), rng.random(), len(pieces(out))
        if moment < 0.5:
            wait_until(lambda: any(out.glob(".*.draft")) or any(out.glob("pieces/.*.draft")), process)
        elif moment < 0.8:
            wait_until(lambda: len(pieces(out)) > before or (out / "trials.parquet").exists(), process)  # noqa: B023
        time.sleep(rng.uniform(0, 0.001 if moment < 0.5 else 0.02 if moment < 0.8 else 0.2))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL, log.read_text()
        assert stored.keys() <= (stored := RunFolder(out).stored()).keys()
    for left in out.rglob("*.left"):
        left.rename(left.with_suffix(".draft"))
    resume()


def test_ctrl_c_and_then_damaged_pieces(words, out, log, resume):
    process = started(words, log)
    wait_until(lambda: len(pieces(out)) > 4, process)
    os.kill(process.pid, signal.SIGINT)
    process.join()
    assert process.exitcode == 130
    assert log.read_text().strip().endswith("give the same command again to resume.")
    assert "Traceback" not in log.read_text()
    assert "not finished" in introspect("report", out).stderr

    whole, (cut, emptied, *_) = len(RunFolder(out).stored()), pieces(out)
    cut.write_bytes(cut.read_bytes()[:200])
    emptied.write_bytes(b"")
    assert len(RunFolder(out).stored()) < whole
    resume()


def test_a_full_disk(words, out, log, undisturbed, resume):
    """The system refuses the finished table, which is larger than any piece."""
    process = started(words, log, largest_file=(undisturbed / "trials.parquet").stat().st_size * 2 // 3)
    process.join()
    assert process.exitcode == 1
    assert "no room to write" in log.read_text().splitlines()[-1] and "Traceback" not in log.read_text()
    resume()


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="this system has no /dev/full")
def test_a_full_disk_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / f".a.{os.getpid()}.draft").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"no room to write .*No space left"):
        write_text(tmp_path / "a", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_two_commands_aimed_at_one_folder(words, out, log, undisturbed):
    first = started(words, log)
    wait_until(lambda: pieces(out), first)
    os.kill(first.pid, signal.SIGSTOP)
    second = introspect(*words)
    os.kill(first.pid, signal.SIGCONT)
    first.join()
    assert (first.exitcode, second.exit_code) == (0, 1)
    assert "Another process is working in" in second.stderr
    assert_same_trials(trials(out), trials(undisturbed))


@pytest.fixture
def room_for(monkeypatch):
    """A pass over more tokens than this meets the allocator's own refusal."""
    run = Stack.run

    def limit(most):
        def limited(self, tokens, *arguments, **options):
            if tokens.numel() > most:
                torch.empty(2**60, dtype=torch.uint8, device=self.device)
            return run(self, tokens, *arguments, **options)

        monkeypatch.setattr(Stack, "run", limited)

    return limit


@pytest.mark.parametrize("command", ["brief"], indirect=True)
def test_out_of_memory_shrinks_the_batch(words, out, undisturbed, room_for, caplog, monkeypatch):
    add_piece = RunFolder.add_piece
    monkeypatch.setattr(RunFolder, "add_piece", lambda self, new: (room_for(130), add_piece(self, new)))
    assert introspect(*words).exit_code == 0
    assert "smaller batches" in caplog.text
    assert_same_trials(trials(out), trials(undisturbed))


@pytest.mark.parametrize("kind", ["llama", "bloom"])
@pytest.mark.parametrize(
    "read",
    [
        lambda model, texts: ip.logprobs(model, texts, [[4], [5, 6]]),
        lambda model, texts: ip.score(model, texts),
        lambda model, texts: ip.capture(model, texts, at="mean"),
        lambda model, texts: [reply.tokens for reply in ip.generate(model, texts, 3, temperature=1)],
    ],
)
def test_every_read_out_goes_on_in_smaller_batches(kind, read, room_for):
    prompts, model = (
        torch.randint(1000, (60, 20), generator=torch.Generator().manual_seed(0)).tolist(),
        tiny.model(kind),
    )
    expected = read(model, prompts)
    room_for(550)
    torch.testing.assert_close(read(model, iter(prompts)), expected, atol=1e-3, rtol=1e-4)
    assert model.budget.gigabytes < 1


@pytest.mark.parametrize(
    "find",
    [
        lambda *pair: ip.patch(*pair, over="heads").effects,
        lambda *pair: torch.tensor(ip.find_circuit(*pair, steps=1, randoms=2).random),
    ],
)
def test_what_keeps_activations_goes_on_when_memory_runs_out_halfway_through_a_prompt(find, monkeypatch):
    clean = torch.randint(1000, (300,), generator=torch.Generator().manual_seed(0)).tolist()
    pair, model, execute, failed = (clean, [9, *clean[1:]], ([4], [5])), tiny.model(), Packed._execute, set()
    expected = find(model, *pair)

    def failing_once_for_each_kind(self, plan):
        execute(self, plan)
        kinds = {type(edit.intervention) for segment in plan.segments for edit in segment.inside} - failed
        if kinds and not torch.is_grad_enabled():
            failed.update(kinds)
            raise MemoryError

    monkeypatch.setattr(Packed, "_execute", failing_once_for_each_kind)
    monkeypatch.setattr(Budget, "tokens_per_pass", lambda self, width: 70 + 40 * len(failed))
    torch.testing.assert_close(find(model, *pair), expected, atol=1e-3, rtol=1e-3)
    assert len(failed) == 2


def test_when_nothing_fits_the_error_says_so(model, room_for):
    room_for(0)
    with pytest.raises(ip.InputError, match="out of memory even in the smallest batches"):
        ip.score(model, ["ocean"])


def test_other_errors_are_not_taken_for_a_lack_of_memory(model):
    with pytest.raises(RuntimeError, match="size"):
        ip.score(model, ip.Trial("ocean bread", ip.Apply(lambda state: state + torch.ones(3), 1)))
    assert model.budget.gigabytes == 1


@pytest.mark.parametrize("cached", [True, False])
def test_no_network(cached, model_folder, tmp_path):
    if cached:
        repository, commit = tmp_path / "hub" / "models--some--model", "0" * 40
        shutil.copytree(model_folder, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(commit)
    with socket.socket() as deaf:  # it never listens, so every connection is refused
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        words = ["-m", "introspection_probes", "vectors", "ocean", "--model", "some/model", "--out", tmp_path / "v"]
        environment = os.environ | hub | {"NO_PROXY": "127.0.0.1"}
        done = subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)
    if cached:
        assert (done.returncode, done.stderr) == (0, "")
        assert ip.load_vectors(tmp_path / "v").origin["revision"] == commit
    else:
        (line,) = done.stderr.splitlines()
        assert done.returncode == 1 and "'some/model'" in line and "cannot be reached" in line
