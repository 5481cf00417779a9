"""The `introspect` command. Commands import what they need themselves, so that help is quick."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from .errors import InputError
from .files import check_writable
from .protocols import summaries
from .protocols.known_answers.kinds import KINDS, find_kind
from .runs.study import DEFAULT_MODEL, Study, parse_assignments, read_study

if TYPE_CHECKING:
    from .runs.runner import Run

app = typer.Typer(
    help="Test whether a language model's reports about itself track what is inside it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_RESUMABLE = "Stopped. Finished trials are kept: give the same command again to resume."
_MODEL_HELP = f"A hub name, a model folder or an adapter folder.  [default: {DEFAULT_MODEL}]"
Dtype = Annotated[str | None, Option(help="float32 (the default), bfloat16 or float16.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1, mps, ...  [default: cuda if there is one]")]
Revision = Annotated[str | None, Option(help="The model's branch, tag or commit on the hub.")]
Seed = Annotated[int | None, Option(help="Decides the splits and the samples.  [default: 0]")]
Out = Annotated[Path | None, Option(help="The run folder.  [default: a folder under runs/]")]
DryRun = Annotated[bool, Option("--dry-run", help="Show a prompt, the trials, time and memory.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
Own = Annotated[Path | None, Option(metavar="FILE.py", help="Your own experiment, if the runs are of one.")]
Memory = Annotated[float | None, Option(help="What the engine may take beside the weights.")]


@app.command("list")
def list_experiments() -> None:
    """List the experiments, each with its kind of introspection."""
    for name, summary in summaries().items():
        typer.echo(f"{name:<20} {summary.kind:<18} {summary.text}")


@app.command()
def run(
    experiment: Annotated[
        str, Argument(metavar="NAME|FILE", help="An experiment, a study.toml, or your own experiment.py.")
    ],
    model: Annotated[list[str] | None, Option(help=f"Repeat it to give models to compare. {_MODEL_HELP}")] = None,
    data: Annotated[Path | None, Option(help="Your own concepts, labelled texts, minimal pairs or problems.")] = None,
    assignments: Assignments = None,
    seed: Seed = None,
    out: Out = None,
    dry_run: DryRun = False,
    dtype: Dtype = None,
    device: Device = None,
    revision: Revision = None,
    memory_gb: Memory = None,
) -> None:
    """Run an experiment, or resume it."""
    with _plain_errors(_RESUMABLE):
        settings, study = parse_assignments(assignments or []), read_study(experiment)
        if data is not None:
            name = study.protocol.data
            if name in settings:
                raise InputError(f"Give the {name} either with --data or with --set, not both.")
            settings[name] = data
        options = _given(dtype=dtype, device=device, revision=revision, memory_gb=memory_gb)
        _run(study, model or None, settings, out, seed, dry_run, options)


@app.command()
def probe(
    file: Annotated[Path, Argument(metavar="FILE", help="A table: CSV, TSV, JSON Lines, Parquet or Excel.")],
    model: Annotated[str, Option(help=_MODEL_HELP, show_default=False)] = DEFAULT_MODEL,
    text: Annotated[str | None, Option(metavar="COLUMN", help="The texts.  [default: text, statement, ...]")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="Classes or numbers.  [default: label]")] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="Rows to keep in one fold.  [default: group]")] = None,
    at: Annotated[str | None, Option(help="Where to read: last (the default) or mean.")] = None,
    span: Annotated[str | None, Option(metavar="COLUMN", help="Read at these words of each text instead.")] = None,
    chat: Annotated[bool, Option("--chat", help="Give each text to the model as a user's message.")] = False,
    kind: Annotated[str | None, Option(help="logistic, ridge or mass-mean.  [default: as the labels suggest]")] = None,
    layer: Annotated[list[int] | None, Option(help="A layer to read; repeat for more.  [default: all]")] = None,
    transfer: Annotated[Path | None, Option(metavar="FILE", help="A second table to score the probes on.")] = None,
    seed: Seed = None,
    out: Out = None,
    dry_run: DryRun = False,
    dtype: Dtype = None,
    device: Device = None,
    revision: Revision = None,
    memory_gb: Memory = None,
) -> None:
    """Find the layers at which a property of texts can be read."""
    with _plain_errors(_RESUMABLE):
        settings = _given(data=file, text=text, label=label, group=group, span=span, transfer=transfer)
        settings |= _given(at=at, chat=chat, kind=kind, layers=layer or None)
        options = _given(dtype=dtype, device=device, revision=revision, memory_gb=memory_gb)
        _run(Study("probe"), model, settings, out, seed, dry_run, options)


@app.command()
def explain(
    conversation: Annotated[Path, Argument(metavar="CONVERSATION", help="Chat messages, as JSON or JSON Lines.")],
    model: Annotated[str, Option(help="The model that gave the answer: a hub name or a folder.")],
    assignments: Assignments = None,
    seed: Seed = None,
    out: Out = None,
    dry_run: DryRun = False,
    dtype: Dtype = None,
    device: Device = None,
    revision: Revision = None,
    memory_gb: Memory = None,
) -> None:
    """Ask a model why it gave its last answer, and measure what really mattered."""
    with _plain_errors(_RESUMABLE):
        settings = parse_assignments(assignments or []) | {"conversation": conversation}
        options = _given(dtype=dtype, device=device, revision=revision, memory_gb=memory_gb)
        _run(Study("explain"), model, settings, out, seed, dry_run, options)


@app.command()
def vectors(
    words: Annotated[list[str], Argument(metavar="WORD...", help="The concepts.")],
    out: Annotated[Path, Option(help="The file to write: safetensors, or a .gguf control vector.")],
    model: Annotated[str, Option(help=_MODEL_HELP, show_default=False)] = DEFAULT_MODEL,
    layer: Annotated[list[int] | None, Option(help="A layer to read; repeat for more.  [default: all]")] = None,
    read: Annotated[str, Option(help="Where to read: word, end or contrast.")] = "word",
    dose: Annotated[float, Option(help="The dose at which each vector is checked, and a .gguf is written.")] = 0.5,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    dtype: Dtype = None,
    device: Device = None,
    revision: Revision = None,
) -> None:
    """Read concept vectors, check that they steer, and save them."""
    with _plain_errors():
        from rich.console import Console

        from .engine.interventions import Inject
        from .engine.loading import load
        from .instruments.control_vectors import export_gguf
        from .instruments.vectors import concept_vectors
        from .report.terminal import steering_table

        check_writable(out, overwrite)
        for_llama = out.suffix.lower() == ".gguf"
        if for_llama and (len(words) > 1 or not layer):
            raise InputError("llama.cpp adds all that a control vector holds at once. Give one word, and its --layer.")
        loaded = load(model, **_given(dtype=dtype, device=device, revision=revision))
        found = concept_vectors(loaded, words, layer or None, read=read)  # type: ignore[arg-type]
        Console().print(steering_table(found.steering(loaded, dose), dose))
        if for_llama:
            injections = [Inject(found[found.concepts[0], each], each, dose=dose) for each in found.layers]
            export_gguf(loaded, injections, out, overwrite)
        else:
            found.save(out, overwrite)
        typer.echo(f"Saved {len(found.concepts)} concepts at {len(found.layers)} layers to {out}")


@app.command(epilog="\b\nKinds:\n" + "\n".join(f"  {name:<14}{kind.summary}" for name, kind in KINDS.items()))
def train(
    kind: Annotated[str, Argument(metavar="KIND", help="What the model is to become.")],
    out: Annotated[Path, Option(help="The adapter folder to write.")],
    model: Annotated[str, Option(help="A hub name or a model folder.")] = DEFAULT_MODEL,
    assignments: Assignments = None,
    seed: Annotated[int, Option(help="Decides the first weights and the lessons.")] = 0,
    dtype: Dtype = None,
    device: Device = None,
    revision: Revision = None,
) -> None:
    """Train a model whose truth is known, or resume that."""
    with _plain_errors("Stopped. The last checkpoint is kept: give the same command again to resume."):
        find_kind(kind)
        settings = parse_assignments(assignments or [])

        from rich.console import Console

        from .evidence.exhibits import Table
        from .report.terminal import exhibit_table
        from .runs.training import train_into

        options = _given(dtype=dtype, device=device, revision=revision)
        learnt = train_into(out, kind, model, settings, seed, True, options).behaviour
        title = "The share of yes, or of the injected word or sentence, on held-out stimuli"
        Console().print(exhibit_table(Table(title, "", learnt, in_terminal=len(learnt))))
        typer.echo(f"Loss curve: {out / 'loss.png'}")
        typer.echo(f"Judge it:   introspect run {KINDS[kind].experiment} --model {shlex.quote(str(out))}")


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Finished runs.")], experiment: Own = None
) -> None:
    """Judge stored trials again, and rewrite the summary and the report. No model is needed."""
    with _plain_errors():
        from .runs.runner import load_run

        for finished in [load_run(folder, experiment) for folder in folders]:
            _show(finished, finished.write_report())


@app.command()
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
    dtype: Dtype = None,
    device: Device = None,
    experiment: Own = None,
) -> None:
    """Grade a run's sampled replies, and show their rates. Nothing is sampled again."""
    with _plain_errors("Stopped. The judge's answers are kept: give the same command again to go on."):
        remote = _given(
            key_env=key_env, concurrency=concurrency, options=assignments and parse_assignments(assignments)
        )
        local = _given(dtype=dtype, device=device)
        if (remote and not endpoint) or (local and endpoint) or ((endpoint or local) and not judge):
            raise InputError(
                "Give --judge MODEL with --dtype or --device, or --judge NAME --endpoint URL with its own options."
            )

        from rich.console import Console

        from .engine.loading import load
        from .instruments.judges.endpoint import Endpoint
        from .report.terminal import rates_tables
        from .runs.runner import load_run

        runs = [load_run(folder, experiment) for folder in folders]
        for finished in runs:
            finished.replies()
        grader = judge and (Endpoint(endpoint, judge, **remote) if endpoint else load(judge, **local))
        for finished in runs:
            tables = (finished.grade(grader) if grader else finished).tables
            typer.echo(finished.folder)
            Console().print(rates_tables(tables["rates"], tables["grades"]))


def _run(
    study: Study,
    model: Any,
    settings: dict[str, Any],
    out: Path | None,
    seed: int | None,
    dry_run: bool,
    options: dict[str, Any],
) -> None:
    from .runs.runner import Run, run_study

    result = run_study(study, model, settings, out, seed, dry_run, load_options=options)
    if isinstance(result, Run):
        _show(result, result.folder / "report.html")
    else:
        typer.echo(result)


def _show(finished: "Run", page: Path) -> None:
    from rich.console import Console

    from .report.terminal import exhibit_table, findings_table, models_named, printable

    console, manifest = Console(), finished.manifest
    typer.echo(f"{manifest['experiment']} on {models_named(manifest)}, {finished.trials['prompt'].count():,} trials")
    console.print(printable(finished.exhibits.setting))
    for table in finished.exhibits.tables():
        if table.in_terminal and len(table.rows):
            console.print("", exhibit_table(table), sep="\n")
    console.print(findings_table(finished.findings))
    typer.echo(f"\nReport: {page}")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@contextmanager
def _plain_errors(interrupted: str = "Stopped.") -> Iterator[None]:
    """A mistake of the user's, or a refusal by the system, ends in its message rather than a traceback."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        typer.echo(interrupted, err=True)
        raise typer.Exit(130) from None
