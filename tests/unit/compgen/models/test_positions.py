"""Position encodings, against their definitions."""

import math

import pytest
import torch

from compgen.models.architecture import MODELS
from compgen.models.positions import FIRE, T5, ALiBi, Randomized, Rotary

SETTINGS = MODELS.parse("transformer")


@pytest.mark.parametrize("causal", [False, True])
def test_t5_buckets_follow_their_definition_in_whole_numbers(causal):
    exact = 16 if causal else 8

    def bucket(distance):
        size = abs(distance)
        # The largest step with size / exact >= (128 / exact) ** (step / exact).
        steps = [step for step in range(exact) if size**exact * exact**step >= 128**step * exact**exact]
        return (size if size < exact else exact + max(steps)) + 16 * (distance < 0)

    distances = range(0 if causal else -300, 300)
    assert T5(SETTINGS.heads, causal).buckets(torch.tensor(distances)).tolist() == list(map(bucket, distances))


def test_fire_is_its_network_of_the_scaled_log_distance():
    scheme = FIRE(SETTINGS.heads)
    places = torch.tensor([2, 40, 900])
    bias = scheme(places, places)
    for (query, key), (distance, reach) in {(1, 0): (38, 512), (2, 1): (860, 900), (0, 1): (-38, 512)}.items():
        value = math.copysign(math.log1p(0.1 * abs(distance)), distance) / math.log1p(0.1 * reach)
        torch.testing.assert_close(bias[:, query, key], scheme.network(torch.tensor([value])))


@pytest.mark.parametrize("causal", [False, True])
def test_random_places_rise_reach_the_whole_range_and_are_fixed_for_evaluation(causal):
    torch.manual_seed(0)
    scheme = Randomized(SETTINGS.max_positions, SETTINGS.position_range, causal)
    is_token = torch.ones(1, 20, dtype=torch.bool)
    draws = torch.stack([scheme.scatter(torch.arange(20), is_token).flatten() for _ in range(300)])
    assert (draws.diff() > 0).all()
    assert draws.min() < 5
    assert 1950 < draws.max() < 2048
    assert torch.equal(*(scheme.eval().scatter(torch.arange(20), is_token) for _ in range(2)))


def test_rope_is_a_complex_rotation_and_alibi_a_slope():
    places = torch.arange(5)
    heads = torch.randn(1, 8, 5, 32)
    turns = torch.polar(torch.ones(5, 16), places[:, None] * 10_000 ** (-torch.arange(16) / 16))
    expected = torch.view_as_real(torch.view_as_complex(heads.unflatten(-1, (16, 2))) * turns).flatten(-2)
    torch.testing.assert_close(Rotary().rotate(heads, places), expected)
    assert ALiBi(8)(places, places)[:, 1, 4].tolist() == [-3 * 2.0**-head for head in range(1, 9)]
