"""The failure ladder: interventions with their controls, and its measures."""

import json

import pytest
import torch
from helpers import read_jsonl, run_folder, run_without_figures
from small_models import VOCABULARY

import compgen
from compgen.data.vocabulary import START
from compgen.metrics.diagnostic import Measures
from compgen.models.architecture import MODELS
from compgen.papers.digit_positions.model import ROLES, places_with_roles
from compgen.papers.ladder import report as ladder
from compgen.store.training_rows import all_training_rows
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.splits import SplitSet

TRAIN = {"epochs": 2, "epoch_steps": 20, "lr": 1e-2, "warmup_steps": 0, "select": "last", "scored_rows": 20}
FIXED = {"format": "fixed-width", "decoder": "fixed-width", "train": TRAIN}
LADDER = {
    **FIXED,
    "data": {"task": "ladder", "suite_rows": 30, "pack_rows": 16, "draws": 2},
    "models": {
        "3-tail": {"arch": "microgpt", "train": {"packs": ["train_probe"], "adds": "train_tail"}},
        "3-tailhigh": {"arch": "microgpt", "train": {"packs": ["train_probe"], "adds": "train_tailhigh"}},
        "alone": {"arch": "microgpt", "positions": "symmetric", "seeds": [5]},
    },
    "diagnostics": ["ladder", "subtasks"],
    "seeds": [0, 1],
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return run_without_figures(LADDER, tmp_path_factory.mktemp("ladder") / "out")


def ids(text):
    return torch.tensor([[START if token == "=" else VOCABULARY.encode(token)[0] for token in text]])


def test_places_and_the_symmetric_models_logits():
    tokens = ids("049+007=0056")
    places = places_with_roles(tokens, torch.tensor(VOCABULARY.is_digit)[tokens], False)[0]
    assert (places // ROLES).tolist() == [3, 2, 1, 0, 3, 2, 1, 0, 4, 3, 2, 1]
    for positions, is_alike in (("symmetric", True), ("significance", False)):
        model = MODELS.parse({"arch": "microgpt", "positions": positions}).build_for(VOCABULARY).eval()
        first, second = (model(ids(text), ids("=062")) for text in ("173+456", "456+173"))
        assert torch.allclose(first, second, atol=1e-5) == is_alike


@pytest.mark.parametrize(("layers", "width", "parameters"), [(1, 16, 3696), (2, 32, 25824)])
def test_the_sizes_are_the_papers(layers, width, parameters):
    model = MODELS.parse({"arch": "microgpt", "layers": layers, "width": width}).build(13)
    assert sum(weight.numel() for weight in model.parameters()) == parameters


def test_arms_share_a_control_of_equal_volume_and_no_new_rows(report):
    assert list(report.summary["model"].unique()) == ["3-tail", "3-tailhigh", "3-control", "alone"]
    splits = SplitSet(report.folder / "data")
    settings = {
        name: TrainConfig.from_values(
            json.loads((run_folder(report.folder, name) / "run.json").read_text())["config"]["train"]
        )
        for name in ("3-tailhigh", "3-control")
    }
    arm, control = ([row.input for row in all_training_rows(splits, train, 1)] for train in settings.values())
    assert len(arm) == len(control) == 10032
    assert set(control) == set(arm[:10016]) != set(arm)
    assert arm != [row.input for row in all_training_rows(splits, settings["3-tailhigh"], 0)]
    accuracy = report.results.query("slice == 'all'").set_index(["model", "split", "seed"])["accuracy"]
    assert "Train probe had 16 problems in each of 2 draws" in report.html.read_text()
    paired = report.tables["interventions"]
    assert len(paired) == 8
    assert set(paired["against"]) == {"3-control"}
    for row in paired.itertuples():
        expected = [accuracy[row.model, row.split, seed] - accuracy["3-control", row.split, seed] for seed in (0, 1)]
        assert row.by_seed == pytest.approx(expected)
    assert {"ladder.pdf", "subtasks_by_cascade_depth.pdf"} <= {
        path.name for path in (report.folder / "figures").iterdir()
    }


def test_an_intervention_must_name_a_training_split():
    with pytest.raises(InputError, match="'carry_in' is not a split for training"):
        compgen.run_study({**LADDER, "models": {"leak": {"arch": "microgpt", "train": {"adds": "carry_in"}}}}, "out")


@torch.no_grad()
def test_forced_digits_margins_and_confidence_are_the_models(report):
    folder = run_folder(report.folder, "3-tail")
    model = compgen.load_run(folder, device="cpu").model
    rows = read_jsonl(folder / "predictions.jsonl")
    for row in (row for row in rows if row["split"] == "carry_in"):
        logits = model(ids(row["input"]), ids("=" + row["target"][:-1]))[0, :, 3:13]
        assert row["forced"] == "".join(map(str, logits.argmax(dim=1).tolist()))
        assert row["flag_margin"] == pytest.approx(float(logits[1, int(row["target"][1])] - logits[1, 1]), abs=1e-3)
        chances = model(ids(row["input"]), ids("=" + row["output"][:-1]))[0].softmax(dim=1)
        assert row["confidence"] == pytest.approx(chances.gather(1, ids(row["output"]).T).prod().item(), abs=1e-3)
        assert 0 < sum(row["attention"][0]) < 1


def test_the_ladders_measures_on_worked_rows():
    def row(text, prediction, **more):
        target = f"{int(text[:3]) + 456:04}"
        return {
            "input": text,
            "target": target,
            "correct": target == prediction,
            "prediction": prediction,
            "forced": prediction,
            **more,
        }

    rows = [
        row("173+456", "0629", flag_margin=3.0, attention=[[0.5, 0.25]]),
        row("173+456", "0129", flag_margin=-1.0, attention=[[0.1, 0.25]]),
        row("173+456", "0639"),
        row("123+456", "0559"),
        row("123+456", "0570"),
        {"input": "60+70", "target": "33"},  # modulo 97
        {"input": "(34 - 52)", "target": "-18"},
    ]
    ladder.measure("s", rows, measures := Measures())
    expected = {
        ("covered", ""): 5 / 7,
        ("exact", ""): 1 / 5,
        ("high2", ""): 4 / 5,
        ("low2", ""): 2 / 5,
        ("exact given high2", ""): 1 / 4,
        ("forced accuracy", "all"): 16 / 20,
        ("forced accuracy", "tens"): 3 / 5,
        ("flag margin", ""): 1.0,
        ("flag rate", ""): 1 / 2,
        ("attention", "layer 1: rest"): 0.45,
        ("error class", "high2"): 1 / 4,
        ("error class", "tens only"): 2 / 4,
        ("error class", "units only"): 1 / 4,
        ("tens error", "c2=1: mean"): 1,
        ("tens error", "c2=0: mean"): -2,
        ("tens too low", "c2=0"): 1,
    }
    assert {key: measures.mean(("s", *key)) for key in expected} == pytest.approx(expected)


def test_the_guessing_baseline_on_uniform_tails():
    ladder.measure(
        "s",
        [
            {"input": f"({a:02} + {b:02})", "target": str(a + b), "prediction": None, "correct": False}
            for a in range(100)
            for b in range(100)
        ],
        found := Measures(),
    )
    assert [round(found.mean(("s", "tens error", f"c2={carry}: guessing")), 2) for carry in (0, 1)] == [-1.82, 1.85]
