"""A plugin that uses every hook of the first release, under its released name.

Never edit this file: its hash is part of the identity of the stored runs.
"""

import hashlib
import random

import torch
from torch import nn

import compgen


def problem_of(text):
    return compgen.Problem(text, "".join(sorted(text)), {"distinct": len(set(text))})


@compgen.TASKS.register("v1-sorting")
class Sorting(compgen.Task):
    digits: int = 2

    def texts(self, seed):
        texts = [f"{number:0{self.digits}}" for number in range(10**self.digits)]
        return sorted(texts, key=lambda text: hashlib.sha256(f"{seed} {text}".encode()).digest())

    def make_splits(self):
        problems = [problem_of(text) for text in self.texts(0)]
        yield compgen.Split("train", problems[:24], notes={"origin": "sorted by hash"})
        yield compgen.Split("val", problems[24:28])
        yield compgen.Split("test", problems[28:34])

    def sources(self):
        return {"the rule": hashlib.sha256(b"sort").hexdigest()}

    def fresh_problems(self, seed, taken):
        texts = [text for text in self.texts(0) if text not in taken]
        first = int(random.Random(seed).random() * 900)
        return [problem_of(text) for text in texts[first : first + 24]]

    @classmethod
    def adopt(cls, problem):
        return compgen.Problem(problem.input, problem.answer, {"distinct": len(set(problem.input))})


@compgen.FORMATS.register("v1-backwards")
class Backwards(compgen.Format):
    def prompt(self, problem):
        return f"({problem.input})"

    def target(self, problem):
        return problem.answer[::-1]

    def read_answer(self, output):
        return output[::-1] or None

    def text(self, problem):
        return f"{self.prompt(problem)} -> {self.target(problem)}"

    def first_fault(self, problem, output):
        return "digits" if len(output) == len(problem.answer) else "length"

    def aids(self):
        return ["reversed answers"]


class GRUModel(compgen.SequenceModel):
    def __init__(self, vocabulary_size, width):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.encoder = nn.GRU(width, width, batch_first=True)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.output = nn.Linear(width, vocabulary_size)

    def forward(self, source, prefix):
        return self.decode(self.encode(source), prefix)[0]

    def encode(self, source):
        states, _ = self.encoder(self.embedding(source))
        return states[torch.arange(len(source)), (source != 0).sum(1) - 1][None]

    def decode(self, state, tokens):
        features, state = self.decoder(self.embedding(tokens), state)
        return self.output(features), state

    def own_loss(self, source, prefix, target):
        logits = self(source, prefix)
        return nn.functional.cross_entropy(logits.mT, target, ignore_index=0, label_smoothing=0.3), logits


@compgen.MODELS.register("v1-gru")
class GRU(compgen.Architecture):
    width: int = 8
    longest_source: int = 5
    longest_target: int = 6
    longest_sequence: int = 11

    def build(self, vocabulary_size):
        return GRUModel(vocabulary_size, self.width)

    def source_limit(self):
        return self.longest_source, "longest_source"

    def target_limit(self):
        return self.longest_target, "longest_target"

    def sequence_limit(self):
        return self.longest_sequence, "longest_sequence"

    def aids(self):
        return ["label smoothing"]


@compgen.DECODERS.register("v1-no-nines")
class NoNines(compgen.Decoder):
    def decode(self, writer, prompts):
        def rescore(logits, rows, step):
            scores = logits.clone()
            scores[:, :2] = -1e9
            scores[:, 2] = 1e9 if step == 3 else -1e9
            return scores

        outputs = writer.write(prompts, rescore=rescore)
        return [compgen.Output(output.text.replace("9", "8"), output.finished) for output in outputs]

    def aids(self):
        return ["the answer's length"]


@compgen.SCORERS.register("v1-same-digits")
class SameDigits(compgen.Scorer):
    def is_correct(self, answer, problem):
        return set(answer) <= set(problem.answer)
