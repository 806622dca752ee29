"""Run position-wise layers on a batch's real tokens only."""

from torch import Tensor

# oneDNN compiles and keeps a kernel for each size of product, so sizes are rounded up to keep them few.
_SIZE_STEP = 16


class Packing:
    """Moves between padded [B, T, ...] and packed [N, ...], N being the real tokens and a little padding."""

    def __init__(self, is_token: Tensor, keep_padding: bool = False) -> None:
        self.rows, self.width = is_token.shape
        # Counting the real tokens would make the host wait for a GPU, on which padding costs little.
        places = None if keep_padding or not is_token.is_cpu else _kept_places(is_token.flatten())
        self._places = None if places is None or len(places) == is_token.numel() else places

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self._places is None else flat.index_select(0, self._places)

    def unpack(self, packed: Tensor) -> Tensor:
        """Padding that was left out comes back as zeros."""
        if self._places is not None:
            blank = packed.new_zeros(self.rows * self.width, *packed.shape[1:])
            packed = blank.index_copy_(0, self._places, packed)
        return packed.unflatten(0, (self.rows, self.width))


def _kept_places(is_token: Tensor) -> Tensor:
    is_padding = ~is_token
    is_filler = is_padding & (is_padding.cumsum(dim=0) <= -is_token.sum() % _SIZE_STEP)
    return (is_token | is_filler).nonzero().squeeze(1)
