"""The `latentspark` command: options in, one job called, its result written."""

import argparse
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from importlib import import_module
from types import FrameType
from typing import NoReturn

from latentspark import __version__
from latentspark.classify.options import ClassifyOptions
from latentspark.embeddings.options import EmbedOptions
from latentspark.errors import InputError
from latentspark.factors.options import FactorOptions
from latentspark.features.options import FeatureOptions
from latentspark.links.options import LinkOptions
from latentspark.motifs.options import MotifOptions
from latentspark.networks.options import NetworkOptions
from latentspark.options import RunOptions, flag, settings, several, switch
from latentspark.scan.options import ScanOptions
from latentspark.tensors.options import TensorOptions
from latentspark.trajectory.options import TrajectoryOptions
from latentspark.walks.options import WalkOptions


@dataclass(frozen=True)
class Command:
    """A job. `function` and `summary` are "module:name", imported only when the job runs."""

    about: str
    options: type[RunOptions]
    function: str
    summary: str
    input: str | None = None
    default_out: str | None = None


COMMANDS = {
    "demo": Command(
        "Scan a generated bank with planted rings, and say how many were found.",
        RunOptions,
        "latentspark.demo:run_demo",
        "latentspark.demo:print_summary",
        default_out="latentspark-demo",
    ),
    "scan": Command(
        "Rank the suspicious rings in a ledger, with evidence.",
        ScanOptions,
        "latentspark.scan.job:scan_transfers",
        "latentspark.scan.summary:print_summary",
        input="the ledger: CSV, TSV, Parquet, JSON Lines, a Delta path or a catalog table",
    ),
    "motifs": Command(
        "Learn a graph's latent motifs; score its edges and its missing links.",
        MotifOptions,
        "latentspark.motifs.job:learn_motifs",
        "latentspark.motifs.summary:print_summary",
        input="the edges, in any of the formats of a ledger",
    ),
    "features": Command(
        "Describe each node by its place in the graph; project typed graphs.",
        FeatureOptions,
        "latentspark.features.job:node_features",
        "latentspark.features.summary:print_summary",
        input="the edges",
    ),
    "walks": Command(
        "Sample random walks: weighted, biased, in time order or along a meta-path.",
        WalkOptions,
        "latentspark.walks.job:sample_walks",
        "latentspark.walks.summary:print_summary",
        input="the edges",
    ),
    "embed": Command(
        "Give each node a vector, by FastRP, DeepWalk or node2vec.",
        EmbedOptions,
        "latentspark.embeddings.job:embed_nodes",
        "latentspark.embeddings.summary:print_summary",
        input="the edges",
    ),
    "classify": Command(
        "Predict the labels of nodes with a graph neural network.",
        ClassifyOptions,
        "latentspark.classify.job:classify_nodes",
        "latentspark.classify.summary:print_summary",
        input="the edges",
    ),
    "links": Command(
        "Score or recommend links that the graph lacks.",
        LinkOptions,
        "latentspark.links.job:predict_links",
        "latentspark.links.summary:print_summary",
        input="the edges",
    ),
    "trajectory": Command(
        "Order cells along a tree, and find the genes that change along it.",
        TrajectoryOptions,
        "latentspark.trajectory.job:learn_trajectory",
        "latentspark.trajectory.summary:print_summary",
        input="cells by genes: a table, a 10x folder or an .h5ad file",
    ),
    "factors": Command(
        "Find hidden factors, and how their dependencies differ between groups.",
        FactorOptions,
        "latentspark.factors.job:learn_factors",
        "latentspark.factors.summary:print_summary",
        input="samples by variables: a table, a 10x folder or an .h5ad file",
    ),
    "network": Command(
        "Infer the network among variables, such as genes or prices.",
        NetworkOptions,
        "latentspark.networks.job:infer_network",
        "latentspark.networks.summary:print_summary",
        input="samples by variables: a table, a 10x folder or an .h5ad file",
    ),
    "tensor": Command(
        "Find the few factors of many graphs in which their labels can be seen.",
        TensorOptions,
        "latentspark.tensors.job:learn_tensor_factors",
        "latentspark.tensors.summary:print_summary",
        input="edges with a column graph, or a matrix",
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="latentspark",
        description="Spark jobs that find the few hidden structures behind huge graphs.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"latentspark {__version__}")
    jobs = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        job = jobs.add_parser(
            name,
            help=command.about,
            description=command.about,
            usage=f"latentspark {name}{' INPUT --out DIR' if command.input else ''} [options]",
            prog=f"latentspark {name}",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if command.input:
            job.add_argument("input", metavar="INPUT", help=command.input)
        _add_options(job, command.options)
    return parser


def _add_options(parser: argparse.ArgumentParser, declaration: type[RunOptions]) -> None:
    """Add the declared options, under the docstring of the class that declares each."""
    declared = {option.name: option for option in fields(declaration)}
    for owner in declaration.__mro__[:-1]:
        group = parser.add_argument_group(owner.__doc__)
        for name in owner.__annotations__:
            about, default = declared[name].metadata, declared[name].default
            text = about["help"].replace("%", "%%")
            if about["read"] is switch:
                group.add_argument(flag(name), action="store_true", help=text)
            else:
                group.add_argument(
                    flag(name),
                    action="append" if about["read"] in (settings, several) else "store",
                    metavar=about["metavar"],
                    help=text if default is None else f"{text} Default: {default}.",
                )


def _run(arguments: Sequence[str] | None) -> None:
    given = vars(_parser().parse_args(arguments))
    command = COMMANDS[given.pop("command")]
    inputs = [given.pop("input")] if command.input else []
    options = command.options.resolve(given)
    if (out := options.out or command.default_out) is None:
        raise InputError("There is nowhere to write the result. Give --out DIR.")
    # Those of pyspark about pandas, for example, are nothing that a user of the command can mend.
    warnings.simplefilter("ignore", FutureWarning)
    job, summary = (
        getattr(import_module(module), name)
        for module, name in (target.split(":") for target in (command.function, command.summary))
    )
    result = job(*inputs, **(given | {"out": out}))
    if not options.quiet:
        summary(result)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input or options exit with status 2; any other failure with 1.

    Success returns, since Databricks takes even `sys.exit(0)` for a failure.
    """
    try:
        with _interrupted_by_sigterm():
            _run(arguments)
    except KeyboardInterrupt:
        sys.exit("latentspark: interrupted.")
    except Exception as error:
        if "No space left on device" in str(error):  # whether Python, a task or the JVM says so
            sys.exit("latentspark: A disk is full. Make room, or give --out or --work-dir another.")
        if not isinstance(error, InputError):
            raise
        print(f"latentspark: {error}", file=sys.stderr)
        sys.exit(2)


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """Let a scheduler's stop end the job as Ctrl-C does, with its work files removed."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        handler = signal.getsignal(signal.SIGINT)  # pyspark's also cancels the running tasks
        (handler if callable(handler) else signal.default_int_handler)(number, frame)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, interrupt)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield
