"""Cutting text into tokens."""

import re

from hypothesis import given
from hypothesis import strategies as st

from compgen.data.vocabulary import Vocabulary
from generator.tokens import CHUNKS, split_text


def test_chunks_merge_up_to_three_digits_from_the_left():
    assert split_text("Compute 86957 plus 4+(1).", CHUNKS) == ["Compute ", "869", "57", " plus ", *"4+(1)."]


@given(st.text("0123456789 ab,.=+-\né"))
def test_chunks_lose_nothing_and_never_join_a_digit_to_anything_else(text):
    chunks = split_text(text, CHUNKS)
    vocabulary = Vocabulary.covering(set(chunks), CHUNKS)
    assert vocabulary.decode(vocabulary.encode(text)) == text
    assert all(re.fullmatch(r"\d{1,3}|\D+", chunk) for chunk in chunks)
