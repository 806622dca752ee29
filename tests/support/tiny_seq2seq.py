"""Untrained Hugging Face encoder-decoders, small enough to train in a test."""

import string

import pytest


def save_encoder_decoder(family, folder):
    """Save a "t5" or a "bart" with its tokenizer. As in the real T5, `<` and `^` have no token."""
    transformers = pytest.importorskip("transformers")
    if family == "t5":
        pieces = ["<pad>", "</s>", "<unk>", "▁", *string.digits, *string.ascii_letters, *"+-*/()=?.:"]
        tokenizer = transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
        sizes = {"d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2, "dropout_rate": 0.0}
        config = transformers.T5Config(vocab_size=len(tokenizer), d_model=32, decoder_start_token_id=0, **sizes)
    else:
        letters = sorted(pytest.importorskip("tokenizers").pre_tokenizers.ByteLevel.alphabet())
        tokens = ["<s>", "<pad>", "</s>", "<unk>", *letters, "<mask>"]
        tokenizer = transformers.BartTokenizer(vocab={token: id for id, token in enumerate(tokens)}, merges=[])
        sizes = {
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 32))
        }
        config = transformers.BartConfig(vocab_size=len(tokenizer), d_model=32, max_position_embeddings=24, **sizes)
    tokenizer.save_pretrained(folder)
    transformers.set_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder
