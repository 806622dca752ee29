"""Models map tokens to logits. Importing this package registers the built-in ones, without torch."""

from compgen.models import gpt_settings
from compgen.models.architectures import MODELS, Architecture

__all__ = ["MODELS", "Architecture", "gpt_settings"]
