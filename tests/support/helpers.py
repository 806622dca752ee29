"""Independent references and small conveniences shared by the tests."""

import ast
import io
import json
import operator
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from unittest import mock

import pytest

import compgen
from compgen.cli import main

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "compgen"]
_OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_SIGNS = dict(zip(_OPERATIONS, "+-*/", strict=True))


def cli(*arguments, stdin=None, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, input=stdin, **options)


def cli_here(*arguments):
    """As `cli`, but in this process, which is much faster. For commands that start no worker and get no signal."""
    out = io.StringIO()
    errors = io.StringIO()
    with (
        mock.patch("sys.argv", ["compgen", *map(str, arguments)]),
        mock.patch("signal.signal"),
        redirect_stdout(out),
        redirect_stderr(errors),
        pytest.raises(SystemExit) as end,
    ):
        main()
    return subprocess.CompletedProcess(arguments, end.value.code, out.getvalue(), errors.getvalue())


def built_in_names(registry):
    return [name for name, part in registry.parts.items() if not part.part_sources]


def manual_example(plugin, study=None):
    """The texts of a plugin in docs/examples, and of the study beside it."""
    return [(ROOT / "docs/examples" / name).read_text() for name in (f"{plugin}.py", f"{study or plugin}.yaml")]


def assert_refused(result, *fragments):
    """Exit 2 with one message that holds every fragment, and no training."""
    assert result.returncode == 2, result.stderr
    assert "Traceback" not in result.stderr
    assert ": epoch 1/" not in result.stderr
    (message,) = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    for fragment in fragments:
        assert fragment in message


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write(name, content):
    path = Path(name).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def run_folder(out, model):
    (folder,) = Path(out).glob(f"runs/{model}-seed0-*")
    return folder


def without_figures():
    """A context in which a report draws nothing. Sections draw their charts only when they are written."""
    from compgen.report.writer import SectionWriter

    write_section = SectionWriter.write
    return mock.patch.object(
        SectionWriter, "write", lambda self, part, **options: write_section(self, replace(part, charts=()), **options)
    )


def run_without_figures(study, out):
    """As with the fixtures `blank_figures` and `in_process`, for fixtures that outlive a test."""
    with (
        mock.patch("compgen.report.plots.style.Chart.render", return_value=b""),
    ):
        return compgen.run_study(study, out, device="cpu", executor="inline", quiet=True)


def outputs(out):
    names = ("best.safetensors", "last.safetensors", "predictions.jsonl")
    return {path.relative_to(out): path.read_bytes() for name in names for path in Path(out).glob(f"runs/*/{name}")}


def fit(trainer, path, validate=dict, should_stop=bool):
    trainer.checkpoint = path
    trainer.callbacks.validate = lambda _: validate()
    trainer.callbacks.should_stop = should_stop
    trainer.fit()
    return trainer


def assert_equal_weights(first, second):
    assert first.keys() == second.keys()
    assert [name for name in first if not first[name].equal(second[name])] == []


def can_train(architecture, config):
    try:
        architecture.check_training(config)
    except compgen.InputError:
        return False
    return True


def generate(splits, out="data", **rules):
    return compgen.generate({"data": {"task": "expressions", "splits": splits, **rules}}, out)


class PythonTree:
    """An expression as Python's own parser sees it."""

    def __init__(self, text):
        self.values = []
        self.steps = []
        self.value, self.depth, self.outline = self._visit(ast.parse(text.strip(), mode="eval").body)

    def _visit(self, node):
        if isinstance(node, ast.Constant):
            result = Fraction(node.value), 0, None
        elif isinstance(node, ast.UnaryOp):
            value, depth, outline = self._visit(node.operand)
            result = -value if isinstance(node.op, ast.USub) else value, depth, outline
        else:
            left = self._visit(node.left)
            right = self._visit(node.right)
            self.steps.append((left[0], _SIGNS[type(node.op)], right[0]))
            result = _OPERATIONS[type(node.op)](left[0], right[0]), 1 + max(left[1], right[1]), (left[2], right[2])
        self.values.append(result[0])
        return result
