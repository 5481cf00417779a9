"""The `introspect` command. Commands import what they need themselves, so that help is quick."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ..errors import InputError
from ..experiments import available
from ..files import check_writable, digest
from ..known_answers.kinds import KINDS, find_kind
from ..runs.study import DEFAULT_MODEL, Study, parse_assignments, read_study
from .options import MODEL_HELP, Assignments, Layers, Loading, OneModel, Overwrite, Own, Running, given, with_groups
from .output import plain_errors, say, show_audit, show_comparison, show_run

if TYPE_CHECKING:
    from ..runs.runner import Job

app = typer.Typer(
    help="Test whether a language model's reports about itself track what is inside it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_RESUMABLE = "Stopped. Finished trials are kept: give the same command again to resume."


@app.command("list")
def list_experiments() -> None:
    """List the experiments, each with its kind of introspection."""
    for name, about in available().items():
        say(f"{name:<20} {about.kind:<18} {about.summary}")


@app.command()
@with_groups
def audit(
    model: OneModel = DEFAULT_MODEL,
    minutes: Annotated[float | None, Option(help="The time budget.  [default: 20, or the least that it needs]")] = None,
    only: Annotated[list[str] | None, Option(metavar="NAME", help="An experiment; repeat for more.")] = None,
    *,
    running: Running,
    loading: Loading,
) -> None:
    """Run the whole battery on one model within a time budget, or resume that."""
    with plain_errors(_RESUMABLE), _job(running, loading) as job:
        from ..audits.conduct import run_audit
        from ..audits.verdicts import Audit

        result = run_audit(model, minutes, only, job)
    if not isinstance(result, Audit):
        say(result)
        return
    show_audit(result)
    if result.failures:
        raise typer.Exit(1)


@app.command()
@with_groups
def run(
    experiment: Annotated[
        str, Argument(metavar="NAME|FILE", help="An experiment, a study.toml, or your own experiment.py.")
    ],
    model: Annotated[list[str] | None, Option(help=f"Repeat it to give models to compare. {MODEL_HELP}")] = None,
    data: Annotated[Path | None, Option(help="Your own concepts, labelled texts, minimal pairs or problems.")] = None,
    assignments: Assignments = None,
    *,
    running: Running,
    loading: Loading,
) -> None:
    """Run an experiment, or resume it."""
    with plain_errors(_RESUMABLE):
        settings = parse_assignments(assignments or [])
        study = read_study(experiment)
        if data is not None:
            name = study.definition.data
            if name in settings:
                raise InputError(f"Give the {name} either with --data or with --set, not both.")
            settings[name] = data
        _run(study, model or None, settings, running, loading)


@app.command()
@with_groups
def probe(
    file: Annotated[Path, Argument(metavar="FILE", help="A table: CSV, TSV, JSON Lines, Parquet or Excel.")],
    model: OneModel = DEFAULT_MODEL,
    text: Annotated[str | None, Option(metavar="COLUMN", help="The texts.  [default: text, statement, ...]")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="Classes or numbers.  [default: label]")] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="Rows to keep in one fold.  [default: group]")] = None,
    at: Annotated[str | None, Option(help="Where to read: last (the default) or mean.")] = None,
    span: Annotated[str | None, Option(metavar="COLUMN", help="Read at these words of each text instead.")] = None,
    chat: Annotated[bool, Option("--chat", help="Give each text to the model as a user's message.")] = False,
    kind: Annotated[str | None, Option(help="logistic, ridge or mass-mean.  [default: as the labels suggest]")] = None,
    layer: Layers = None,
    transfer: Annotated[Path | None, Option(metavar="FILE", help="A second table to score the probes on.")] = None,
    *,
    running: Running,
    loading: Loading,
) -> None:
    """Find the layers at which a property of texts can be read."""
    with plain_errors(_RESUMABLE):
        settings = given(data=file, text=text, label=label, group=group, span=span, transfer=transfer)
        settings |= given(at=at, chat=chat, kind=kind, layers=layer or None)
        _run(Study("probe"), model, settings, running, loading)


@app.command()
@with_groups
def explain(
    conversation: Annotated[Path, Argument(metavar="CONVERSATION", help="Chat messages, as JSON or JSON Lines.")],
    model: Annotated[str, Option(help="The model that gave the answer: a hub name or a folder.")],
    assignments: Assignments = None,
    *,
    running: Running,
    loading: Loading,
) -> None:
    """Ask a model why it gave its last answer, and measure what really mattered."""
    with plain_errors(_RESUMABLE):
        settings = parse_assignments(assignments or []) | {"conversation": conversation}
        _run(Study("explain"), model, settings, running, loading)


@app.command()
@with_groups
def vectors(
    words: Annotated[list[str], Argument(metavar="WORD...", help="The concepts.")],
    out: Annotated[Path, Option(help="The file to write: safetensors, or a .gguf control vector.")],
    model: OneModel = DEFAULT_MODEL,
    layer: Layers = None,
    read: Annotated[str, Option(help="Where to read: word, end or contrast.")] = "word",
    dose: Annotated[float, Option(help="The dose at which each vector is checked, and a .gguf is written.")] = 0.5,
    overwrite: Overwrite = False,
    *,
    loading: Loading,
) -> None:
    """Read concept vectors, check that they steer, and save them."""
    with plain_errors():
        from rich.console import Console

        from ..engine.loading import load
        from ..instruments.control_vectors import export_gguf
        from ..instruments.vectors import concept_vectors
        from ..report.terminal import steering_table
        from ..trials.interventions import Inject

        check_writable(out, overwrite)
        for_llama = out.suffix.lower() == ".gguf"
        if for_llama and (len(words) > 1 or not layer):
            raise InputError("llama.cpp adds all that a control vector holds at once. Give one word, and its --layer.")
        loaded = load(model, **loading.options)
        found = concept_vectors(loaded, words, layer or None, read=read)  # type: ignore[arg-type]
        Console().print(steering_table(found.steering(loaded, dose), dose))
        if for_llama:
            injections = [Inject(found[found.concepts[0], each], each, dose=dose) for each in found.layers]
            export_gguf(loaded, injections, out, overwrite)
        else:
            found.save(out, overwrite)
        say(f"Saved {len(found.concepts)} concepts at {len(found.layers)} layers to {out}")


@app.command(epilog="\b\nKinds:\n" + "\n".join(f"  {name:<14}{kind.summary}" for name, kind in KINDS.items()))
@with_groups
def train(
    kind: Annotated[str, Argument(metavar="KIND", help="What the model is to become.")],
    out: Annotated[Path, Option(help="The adapter folder to write.")],
    model: Annotated[str, Option(help="A hub name or a model folder.")] = DEFAULT_MODEL,
    assignments: Assignments = None,
    seed: Annotated[int, Option(help="Decides the first weights and the examples.")] = 0,
    *,
    loading: Loading,
) -> None:
    """Train a model whose truth is known, or resume that."""
    with plain_errors("Stopped. The last checkpoint is kept: give the same command again to resume."):
        find_kind(kind)
        settings = parse_assignments(assignments or [])

        from rich.console import Console

        from ..evidence.exhibits import Table
        from ..known_answers.training import train_into
        from ..report.terminal import exhibit_table

        learnt = train_into(out, kind, model, settings, seed, True, loading.options).behaviour
        title = "The share of yes, or of the injected word or sentence, on held-out stimuli"
        Console().print(exhibit_table(Table(title, "", learnt, in_terminal=len(learnt))))
        say(f"Loss curve: {out / 'loss.png'}")
        say(f"Judge it:   introspect run {KINDS[kind].experiment} --model {shlex.quote(str(out))}")


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Finished runs, or audits.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write only the side-by-side page, to this file.  [default: in the first DIR]"),
    ] = None,
    overwrite: Overwrite = False,
    experiment: Own = None,
) -> None:
    """Judge stored trials again and rewrite their reports; set several side by side. No model is needed."""
    with plain_errors():
        from ..comparison import compare, open_folder
        from ..runs.finished import Run

        if out:
            check_writable(out, overwrite)
        opened = [open_folder(folder, experiment) for folder in folders]
        comparison = compare(opened) if out or len(opened) > 1 else None
        if not out:  # with it, the folders are only read: they may be somebody else's
            for finished in opened:
                if not os.access(finished.folder, os.W_OK):
                    raise InputError(f"{finished.folder} is read-only. Copy it, or compare it with --out FILE.")
                finished.write_report()
        if comparison:
            page = out or opened[0].folder / f"side-by-side-{digest([each.resolve() for each in folders])[:6]}.html"
            comparison.save(page, overwrite or not out)
            show_comparison(comparison, page)
        elif isinstance(opened[0], Run):
            show_run(opened[0])
        else:
            show_audit(opened[0])


@app.command()
@with_groups
def grade(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Finished runs.")],
    judge: Annotated[str | None, Option(metavar="MODEL", help="A judge model.  [default: the rules alone]")] = None,
    endpoint: Annotated[
        str | None, Option(metavar="URL", help="Send the replies to the judge at this address.")
    ] = None,
    key_env: Annotated[str | None, Option(metavar="NAME", help="The variable that holds the endpoint's key.")] = None,
    concurrency: Annotated[int | None, Option(help="Requests at a time.  [default: 4]")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A field of each request.")
    ] = None,
    experiment: Own = None,
    *,
    loading: Loading,
) -> None:
    """Grade a run's sampled replies, and show their rates. Nothing is sampled again."""
    with plain_errors("Stopped. The judge's answers are kept: give the same command again to go on."):
        remote = given(key_env=key_env, concurrency=concurrency, options=assignments and parse_assignments(assignments))
        local = loading.options
        if (remote and not endpoint) or (local and endpoint) or ((endpoint or local) and not judge):
            raise InputError(
                "Give --judge MODEL with --dtype or --device, or --judge NAME --endpoint URL with its own options."
            )

        from rich.console import Console

        from ..engine.loading import load
        from ..instruments.graders.endpoint import Endpoint
        from ..report.terminal import rates_tables
        from ..runs.finished import load_run

        runs = [load_run(folder, experiment) for folder in folders]
        for finished in runs:
            finished.replies()
        grader = judge and (Endpoint(endpoint, judge, **remote) if endpoint else load(judge, **local))
        for finished in runs:
            tables = (finished.grade(grader) if grader else finished).tables
            say(finished.folder)
            Console().print(rates_tables(tables["rates"], tables["grades"]))


def _run(study: Study, model: Any, settings: dict[str, Any], running: Running, loading: Loading) -> None:
    from ..runs.finished import Run
    from ..runs.runner import run_study

    with _job(running, loading) as job:
        result = run_study(study, model, settings, job)
    if isinstance(result, Run):
        show_run(result)
    else:
        say(result)


@contextmanager
def _job(running: Running, loading: Loading) -> Iterator["Job"]:
    from ..backends.local.workers.pool import WorkerPool
    from ..runs.runner import Job

    with WorkerPool(running.workers, running.address) as pool:
        yield Job(running.out, running.seed, running.dry_run, True, pool, loading.options)
