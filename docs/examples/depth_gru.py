"""A GRU with an auxiliary loss: it also predicts each expression's depth."""

import torch
from torch import nn
from torch.nn import functional

import compgen


class DepthGRUModel(compgen.SequenceModel):
    def __init__(self, vocabulary: compgen.Vocabulary, width, depth_weight):
        super().__init__()
        self.pad_id = vocabulary.pad_id
        self.depth_weight = depth_weight
        self.embedding = nn.Embedding(len(vocabulary), width)
        self.encoder = nn.GRU(width, width, batch_first=True)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.output = nn.Linear(width, len(vocabulary))
        self.depth = nn.Linear(width, 1)

    def forward(self, source, prefix):  # [B, S] and [B, T] -> logits [B, T, V]
        return self.write(self.read(source), prefix)

    def read(self, source):
        states, _ = self.encoder(self.embedding(source))
        return states[torch.arange(len(source)), (source != self.pad_id).sum(1) - 1]

    def write(self, summary, prefix):
        return self.output(self.decoder(self.embedding(prefix), summary[None])[0])

    def compute_loss(self, source, prefix, target, facts):
        summary = self.read(source)
        logits = self.write(summary, prefix)
        answer_loss = functional.cross_entropy(logits.mT, target, ignore_index=self.pad_id)
        depths = summary.new_tensor([row["depth"] for row in facts])
        depth_loss = functional.mse_loss(self.depth(summary)[:, 0], depths)
        return answer_loss + self.depth_weight * depth_loss, logits, {"depth": depth_loss}

    def layer_states(self, source):  # [B, S] -> by name, [B, S, D]
        return {"encoder": self.encoder(self.embedding(source))[0]}


@compgen.MODELS.register("depth-gru")
class DepthGRU(compgen.Architecture):
    width: int = 32
    depth_weight: float = 0.1

    def build_for(self, vocabulary):
        return DepthGRUModel(vocabulary, self.width, self.depth_weight)
