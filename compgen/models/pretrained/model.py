"""A Hugging Face causal model behind our interface. It never sees START, and its own end token is our END."""

import inspect
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from compgen.models.pretrained.tokenizer import TokenizerVocabulary, open_config, reading
from compgen.nn.base import SequenceModel, mask_beyond_context
from compgen.vocabulary import END, PAD, SPECIALS, START


class PretrainedState(NamedTuple):
    unread: Tensor  # [B, S]: the prompt, padded on the left
    is_token: Tensor  # [B, L]: of what has been read
    cache: Any  # changed in place, so a state can be continued only once


class PretrainedModel(SequenceModel):
    def __init__(
        self,
        vocabulary: TokenizerVocabulary,
        model: str,
        revision: str | None,
        random_weights: bool,
        context_length: int | None,
    ) -> None:
        super().__init__()
        self.limit = context_length
        self.end = vocabulary.tokenizer.eos_token_id
        self.size = len(vocabulary)
        with reading(model) as transformers:
            loader = transformers.AutoModelForCausalLM
            options = {"dtype": torch.float32, "trust_remote_code": False}
            if random_weights:
                self.network = loader.from_config(open_config(model, revision), **options)
            else:
                self.network = loader.from_pretrained(model, revision=revision, use_safetensors=True, **options)
        self._accepted = set(inspect.signature(self.network.forward).parameters)
        self._cache_name = "cache" if "cache" in self._accepted else "past_key_values"  # renamed within version 5

    def forward(self, source: Tensor, prefix: Tensor) -> Tensor:
        return self._read(self.encode(source), prefix, keeps_cache=False)[0]

    def encode(self, source: Tensor) -> PretrainedState:
        padding_first = (source != PAD).int().argsort(dim=1, stable=True)
        return PretrainedState(source.gather(1, padding_first), source[:, :0] != PAD, None)

    def decode(self, state: PretrainedState, tokens: Tensor) -> tuple[Tensor, PretrainedState]:
        return self._read(state, tokens, keeps_cache=True)

    def _read(self, state: PretrainedState, tokens: Tensor, keeps_cache: bool) -> tuple[Tensor, PretrainedState]:
        # After a prompt comes START. The prompt's last token takes its slot, and predicts what START would.
        length = tokens.shape[1]
        fresh = torch.cat([state.unread, tokens[:, 1:]], dim=1) if state.unread.shape[1] else tokens
        is_token = torch.cat([state.is_token, fresh != PAD], dim=1)
        position_ids = (is_token.cumsum(dim=1) - 1).clamp(min=0)[:, -fresh.shape[1] :]
        hints = {
            "position_ids": position_ids.clamp(max=self.limit - 1) if self.limit else position_ids,
            "logits_to_keep": length,
        }
        result = self.network(
            input_ids=torch.where(fresh > END, fresh - SPECIALS, self.end),
            attention_mask=is_token.long(),
            **{self._cache_name: state.cache},
            use_cache=keeps_cache,
            **{name: hint for name, hint in hints.items() if name in self._accepted},
        )
        theirs = result.logits[:, -length:, : self.size - SPECIALS]
        logits = torch.cat([theirs[..., self.end, None].expand(-1, -1, SPECIALS), theirs], dim=-1)
        logits[..., [PAD, START, SPECIALS + self.end]] = -math.inf
        if self.limit and not self.training:
            logits = mask_beyond_context(logits, (position_ids[:, -length:] >= self.limit) & (tokens != PAD))
        return logits, PretrainedState(tokens[:, :0], is_token, result[self._cache_name] if keeps_cache else None)
