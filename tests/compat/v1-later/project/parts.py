"""A plugin of two files, with a setting that names a file. Never edit it: the stored runs hold its hash."""

from pathlib import Path

from spelling import backwards

import compgen


@compgen.FORMATS.register("stored-prefixed")
class Prefixed(compgen.Format):
    prefix: compgen.FilePath
    reverse: bool = True

    def prompt(self, problem):
        return Path(self.prefix).read_text().strip() + problem.input

    def target(self, problem):
        return backwards(problem.answer) if self.reverse else problem.answer

    def read_answer(self, output):
        return backwards(output) if self.reverse else output


@compgen.DIAGNOSTICS.register("stored-length")
class OutputLength(compgen.Diagnostic):
    offset: int = 0

    def annotate(self, predictor, split, problems, rows):
        for row in rows:
            row["length"] = len(row["output"]) + self.offset

    def measure(self, split, rows, measures, data):
        measures.amount((split, "length", ""), sum(row["length"] for row in rows), len(rows))
