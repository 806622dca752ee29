"""The published training and testing loops, in plain stock PyTorch, timed on a sample and scaled up."""

import time
from collections.abc import Callable

import torch
from stock_models import StockLSTM, StockTransformer
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import END, PAD, START

SOURCE_WIDTH = 64
TARGET_WIDTH = 12
BATCH = 64
MODELS: dict[str, Callable[[], nn.Module]] = {"lstm": StockLSTM, "transformer": StockTransformer}


def padded_batch(examples: Seq2SeqDataset, rows: Tensor) -> list[Tensor]:
    widths = (SOURCE_WIDTH, TARGET_WIDTH, TARGET_WIDTH)
    return [
        functional.pad(part, (0, width - part.shape[1]))
        for part, width in zip(examples.batch(rows), widths, strict=True)
    ]


def seconds_per_epoch(
    model: nn.Module, train: Seq2SeqDataset, validation_rows: int, rate: float, batches: int
) -> float:
    """A training pass, then scoring passes: one over the training rows and two over validation."""
    optimizer = torch.optim.Adam(model.parameters(), rate)

    def learn(source: Tensor, prefix: Tensor, target: Tensor) -> None:
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(source, prefix).flatten(0, 1), target.flatten(), ignore_index=PAD)
        loss.backward()
        optimizer.step()
        loss.item()

    @torch.no_grad()
    def score(source: Tensor, prefix: Tensor, target: Tensor) -> None:
        for guess, truth in zip(model(source, prefix).argmax(-1), target, strict=True):
            torch.equal(guess[truth != PAD], truth[truth != PAD])

    def per_row(work: Callable[[Tensor, Tensor, Tensor], None]) -> float:
        first, *timed = (padded_batch(train, rows) for rows in torch.randperm(len(train)).split(BATCH)[: batches + 1])
        work(*first)
        start = time.perf_counter()
        for batch in timed:
            work(*batch)
        return (time.perf_counter() - start) / (batches * BATCH)

    model.train()
    learning = per_row(learn) * len(train)
    model.eval()
    return learning + per_row(score) * (len(train) + 2 * validation_rows)


@torch.no_grad()
def decode_rows(model: nn.Module, test: Seq2SeqDataset, rows: range, guided: bool) -> list[list[int]]:
    """Greedy, one row at a time, encoding the source again for every token. If `guided`, the true token wins."""
    outputs = []
    for row in rows:
        (source, _, target) = padded_batch(test, torch.tensor([row]))
        prefix = [START]
        while len(prefix) < TARGET_WIDTH:
            token = int(model(source, torch.tensor([prefix]))[0, -1].argmax())
            token = int(target[0, len(prefix) - 1]) if guided else token
            if token in (PAD, END):
                break
            prefix.append(token)
        outputs.append(prefix[1:])
    return outputs
