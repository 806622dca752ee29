"""The standard tests of compositionality, after Hupkes et al. (2020), and the profile that gathers them."""

from . import config

__all__ = ["config"]
