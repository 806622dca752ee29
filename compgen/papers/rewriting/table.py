"""A learned look-up table of logits."""

from torch import Tensor, nn

GAIN = 4.0  # Adam moves a weight by about lr a step, and a logit must move by several units


class Table(nn.Embedding):
    """An embedding that starts near zero and learns quickly."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.01)

    def forward(self, input: Tensor) -> Tensor:
        return GAIN * super().forward(input)
