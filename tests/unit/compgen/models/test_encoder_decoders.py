"""Pretrained encoder-decoders against their own library, and what a run that only prompts stores."""

import json
import shutil
from unittest import mock

import pytest
import torch
from helpers import read_jsonl, run_folder
from small_models import assert_each_row_decodes_alone_to
from tiny_seq2seq import save_encoder_decoder

import compgen
from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import END, SPECIALS
from compgen.models.architecture import MODELS
from compgen.store.run_folder import RunFolder
from compgen.training.checkpoint import save_tensors

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_figures", "in_process")]
DATA = {"task": "digits", "digits": 1, "splits": {"train": {"count": 8}, "test": {"count": 4}}}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {family: str(save_encoder_decoder(family, tmp_path_factory.mktemp(family))) for family in ("t5", "bart")}


def run(model, **sections):
    models = {"m": {"arch": "pretrained", "model": model}}
    study = {"data": DATA, "models": models, "train": {"epochs": 0}, "seeds": [0], **sections}
    return compgen.run_study(study, "out", device="cpu", quiet=True)


@pytest.mark.parametrize("family", ["t5", "bart"])
@torch.no_grad()
def test_logits_are_those_that_the_library_trains_on(family, folders):
    settings = MODELS.parse({"arch": "pretrained", "model": folders[family]})
    vocabulary = settings.own_vocabulary("=")
    model = settings.build_for(vocabulary).eval()
    pairs = [("86+957", "1043"), ("1 + 22 + 333", "356 in all"), ("7", "7")]
    examples = Seq2SeqDataset(pairs, vocabulary, torch.device("cpu"))
    ours = model(*examples.batch(torch.arange(3))[:2])
    for row, (prompt, target) in enumerate(pairs):
        logits = model.network(**vocabulary.tokenizer(prompt + "=", text_target=target, return_tensors="pt")).logits
        theirs = logits[0, 1:] if family == "bart" else logits[0]  # BART's first label is always <s>
        own = ours[row, : len(theirs), SPECIALS:].clone()
        own[:, vocabulary.tokenizer.eos_token_id] = ours[row, : len(theirs), END]
        torch.testing.assert_close(own, theirs, atol=1e-4, rtol=0)
    assert_each_row_decodes_alone_to(ours, model, examples)


def test_t5_is_fine_tuned_and_opened_again(folders):
    report = run(
        folders["t5"], train={"epochs": 120, "optimizer": "muon", "lr": 3e-2, "warmup_steps": 5, "select": "last"}
    )
    rows = [row for row in read_jsonl(run_folder("out", "m") / "predictions.jsonl") if row["split"] == "train"]
    assert report.summary["accuracy"].iloc[0] == 1
    assert compgen.load_run("out").predict([row["input"] for row in rows]) == [row["target"] for row in rows]


def test_a_run_that_only_prompts_stores_no_weights_and_still_opens(folders):
    run(folders["t5"], decoder={"shots": 2})
    row = read_jsonl(run_folder("out", "m") / "predictions.jsonl")[-1]
    assert not list(run_folder("out", "m").glob("*.safetensors"))
    assert [each.state for each in compgen.study_status("out").runs] == ["finished"]
    assert compgen.load_run("out").explain(row["input"])[0]["output"] == row["output"]


def test_a_prompted_run_that_was_stored_with_its_weights_still_opens_with_them(tiny_pretrained):
    model = str(tiny_pretrained("gpt2"))
    run(model)
    folder = RunFolder(run_folder("out", "m"))
    weights = {name: weight + 1 for name, weight in compgen.load_run("out").model.state_dict().items()}
    save_tensors(folder.path / "best.safetensors", weights)
    shutil.copy(folder.path / "best.safetensors", folder.path / "last.safetensors")
    record = json.loads((folder.path / "run.json").read_text())
    del record["has_weights"]
    record["files"] |= folder.hashes("best.safetensors", "last.safetensors")
    (folder.path / "run.json").write_text(json.dumps(record))
    assert not run(model).unfinished
    torch.testing.assert_close(compgen.load_run("out").model.state_dict(), weights)


def test_an_output_with_the_unknown_token_is_only_wrong(folders, monkeypatch):
    outputs = mock.Mock(side_effect=lambda writer, prompts: [compgen.Output("<unk>")] * len(prompts))
    monkeypatch.setattr(compgen.DECODERS.parts["greedy"], "decode", outputs)
    report = run(folders["t5"], train={"epochs": 1, "select": "last"})
    assert not report.unfinished
    assert report.summary["accuracy"].max() == 0


def test_training_can_start_from_a_run_without_weights(folders):
    t5 = {"arch": "pretrained", "model": folders["t5"]}
    tuned = {"epochs": 1, "select": "last"}
    models = {"m": t5, "after": {**t5, "train": {**tuned, "start_from": "m"}}, "alone": {**t5, "train": tuned}}
    run(None, models=models)
    after, alone = (run_folder("out", name) / "last.safetensors" for name in ("after", "alone"))
    assert after.read_bytes() == alone.read_bytes()


@pytest.mark.parametrize(
    ("family", "sections", "message"),
    [
        ("t5", {"train": {"epochs": 1, "select": "last", "loss": "all"}}, "are for causal models"),
        ("t5", {"decoder": {"preamble": "2^3 "}}, "no token for '\\^'"),
        ("t5", {"format": "wrapped"}, "split train, row 1.*no token for '\\$'"),
        ("bart", {"decoder": {"shots": 5}}, "preamble and input, but model's context is 24"),
    ],
)
def test_what_an_encoder_decoder_cannot_do_is_refused(family, sections, message, folders):
    with pytest.raises(compgen.InputError, match=message):
        run(folders[family], **sections)


def test_prompted_flan_t5_writes_what_its_library_does():
    transformers = pytest.importorskip("transformers")
    data = {**DATA, "splits": {"train": {"count": 2}, "test": {"count": 3}}}
    run("google/flan-t5-small", data=data, decoder={"preamble": "Answer with a number. ", "max_tokens": 12})
    tokenizer = transformers.AutoTokenizer.from_pretrained("google/flan-t5-small")
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-small")
    for row in read_jsonl(run_folder("out", "m") / "predictions.jsonl")[-3:]:
        asked = tokenizer(f"Answer with a number. {row['input']}=", return_tensors="pt")
        written = network.generate(**asked, max_new_tokens=12, do_sample=False)[0]
        assert row["output"] == tokenizer.decode(written, skip_special_tokens=True)
