"""Positions that lower attention by the logarithm of the distance, at a rate that each head learns."""

import torch

import compgen


class LogDistance(compgen.PositionEncoding):
    def __init__(self, heads, slope):
        super().__init__()
        self.slopes = torch.nn.Parameter(torch.full((heads, 1, 1), slope))

    def attention_bias(self, query_position_ids, key_position_ids):
        distance = query_position_ids[..., :, None] - key_position_ids[..., None, :]
        return -self.slopes * distance.abs().log1p().unsqueeze(-3)


@compgen.POSITIONS.register("log-distance")
class LogDistanceScheme(compgen.PositionScheme):
    slope: float = 1.0

    def build(self, shape):
        return LogDistance(shape.heads, self.slope)
