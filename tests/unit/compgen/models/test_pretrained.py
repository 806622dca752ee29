"""Hugging Face models, against what their own library computes."""

import pytest
import torch
from helpers import read_jsonl, run_folder, write
from outside import without_report
from small_models import assert_each_row_decodes_alone_to

import compgen
from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import END, SPECIALS
from compgen.models.architecture import MODELS
from generator.common.errors import InputError

pytestmark = pytest.mark.slow
DISTILLED = {"arch": "pretrained", "model": "distilbert/distilgpt2"}
DATA = {"task": "digits", "digits": 1, "splits": {"train": {"count": 8}, "test": {"count": 4}}}


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


def test_logits_are_the_librarys_own_whatever_the_batch(transformers):
    settings = MODELS.parse(DISTILLED)
    vocabulary = settings.own_vocabulary("=")
    model = settings.build_for(vocabulary).eval()
    pairs = [("86+957", "1043"), ("1 + 22 + 333", "356 in all"), ("7", "7")]
    examples = Seq2SeqDataset(pairs, vocabulary, torch.device("cpu"))
    with torch.no_grad():
        ours = model(*examples.batch(torch.arange(3))[:2])
        for row, (prompt, target) in enumerate(pairs):
            asked, answer = (vocabulary.tokenizer.encode(text) for text in (prompt + "=", target))
            theirs = model.network(torch.tensor([asked + answer])).logits[0, len(asked) - 1 :].log_softmax(dim=-1)
            own = ours[row, : len(theirs)].log_softmax(dim=-1)
            torch.testing.assert_close(own[:, SPECIALS:-1], theirs[:, :-1], atol=1e-3, rtol=0)
            torch.testing.assert_close(own[:, END], theirs[:, -1], atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_cached_decoding_is_the_one_pass(family, tiny_pretrained):
    settings = MODELS.parse({"arch": "pretrained", "model": str(tiny_pretrained(family))})
    vocabulary = settings.own_vocabulary("")
    model = settings.build_for(vocabulary).eval()
    examples = Seq2SeqDataset([("1", "23"), ("456", "7")], vocabulary, "cpu")
    assert_each_row_decodes_alone_to(model(*examples.batch(torch.arange(2))[:2]), model, examples)


@pytest.mark.parametrize(("family", "cause"), [("openai-gpt", "no key-value cache"), ("mamba", "cache")])
def test_a_model_that_cannot_decode_from_a_cache_is_refused_before_training(family, cause, tiny_pretrained):
    settings = MODELS.parse({"arch": "pretrained", "model": str(tiny_pretrained(family))})
    with pytest.raises(InputError, match=cause):
        settings.build_for(settings.own_vocabulary(""))


def test_prompting_alone_gives_the_librarys_greedy_line(transformers):
    study = {"data": DATA, "models": {"m": DISTILLED}, "decoder": {"shots": 3}, "train": {"epochs": 0}, "seeds": [0]}
    compgen.run_study(study, "out", device="cpu", quiet=True)
    run = compgen.load_run("out")
    row = read_jsonl(run_folder("out", "m") / "predictions.jsonl")[-1]
    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILLED["model"])
    asked = tokenizer(f"{run.record['preamble']}{row['input']} =", return_tensors="pt")
    written = run.model.network.generate(**asked, max_new_tokens=8, do_sample=False)[0, asked.input_ids.shape[1] :]
    assert row["prediction"] == tokenizer.decode(written).partition("\n")[0].strip()


@pytest.mark.parametrize("chat", [True, False])
def test_an_instruction_model_writes_what_the_library_does(transformers, chat):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    write("train.txt", "1-5=-4\n")
    write("test.txt", "2-9=-7\n8-3=5\n")
    study = {
        "data": {"task": "files", "splits": {"train": "train.txt", "test": "test.txt"}, "validation": 0},
        "models": {"m": {"arch": "pretrained", "model": name, "chat": chat}},
        "decoder": {"shots": 1, "max_tokens": 8},
        "train": {"epochs": 0},
        "seeds": [0],
    }
    with without_report():
        compgen.run_study(study, "out", device="cpu", quiet=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="auto")
    for row in compgen.load_predictions("out").query("split == 'test'").itertuples():
        asked = tokenizer(f"1-5 = -4\n{row.input} =", return_tensors="pt")
        if chat:
            turns = [("user", "1-5="), ("assistant", "-4"), ("user", f"{row.input}=")]
            messages = [{"role": role, "content": content} for role, content in turns]
            asked = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        written = network.generate(**asked, max_new_tokens=8, do_sample=False)[0, asked["input_ids"].shape[1] :]
        theirs = tokenizer.decode(written, skip_special_tokens=True)
        assert row.output.partition("\n")[0] == theirs.partition("\n")[0]


def test_any_end_token_of_the_generation_config_ends_an_output(transformers, tiny_pretrained, tmp_path):
    folder = tiny_pretrained("llama", tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    asked = tokenizer("2+3=", return_tensors="pt")
    first = network.generate(**asked, max_new_tokens=1, do_sample=False)[0, -1].item()
    transformers.GenerationConfig(eos_token_id=[tokenizer.eos_token_id, first]).save_pretrained(folder)
    study = {"data": DATA, "models": {"m": {"arch": "pretrained", "model": "./model"}}, "train": {"epochs": 0}}
    with without_report():
        compgen.run_study(study, "out", device="cpu", quiet=True)
    assert list(compgen.load_run("out").evaluate(write("a.txt", "2+3=5\n"))["output"]) == [""]


def test_a_model_that_also_reads_images_is_accepted(transformers):
    transformers.Gemma3Config(architectures=["Gemma3ForConditionalGeneration"]).save_pretrained("gemma")
    assert MODELS.parse({"arch": "pretrained", "model": "./gemma"}).sequence_limit()[0] > 1000


def test_a_folder_is_fine_tuned_and_a_change_to_it_is_noticed(tiny_pretrained, tmp_path):
    folder = tiny_pretrained("gpt2", tmp_path / "model")
    study = {
        "data": DATA,
        "models": {"m": {"arch": "pretrained", "model": "./model", "format": "wrapped"}},
        "train": {"epochs": 250, "optimizer": "muon", "lr": 2e-2, "loss": "all", "select": "last"},
        "seeds": [0],
    }
    assert compgen.run_study(study, "out", device="cpu", quiet=True).summary["accuracy"].iloc[0] == 1
    (folder / "notes.txt").write_text("changed")
    with pytest.raises(InputError, match="has changed"):
        compgen.load_run("out")


def test_what_writes_no_text_is_refused(transformers):
    transformers.T5Config(architectures=["T5EncoderModel"]).save_pretrained("t5")
    transformers.WhisperConfig(architectures=["WhisperForConditionalGeneration"]).save_pretrained("whisper")
    for name in ("./t5", "./whisper", "./gone"):
        with pytest.raises(InputError, match="cannot be opened"):
            compgen.plan_study(
                {"data": DATA, "models": {"m": {"arch": "pretrained", "model": name}}, "train": {"epochs": 0}}
            )


def test_nanogpt_is_gpt2_without_biases(transformers):
    ours = MODELS.parse({"arch": "nanogpt", "width": 16, "heads": 2, "layers": 2}).build(20).eval()
    config = transformers.GPT2Config(vocab_size=20, n_positions=256, n_embd=16, n_head=2, n_layer=2)
    theirs = transformers.GPT2LMHeadModel(config).eval()
    tokens = torch.randint(1, 20, (3, 9))
    stack = ours.stack
    body = theirs.transformer
    with torch.no_grad():
        for weight in ours.parameters():
            weight.normal_(std=0.5)
        copies = [
            (body.wte, stack.embedding.weight),
            (body.wpe, stack.positions.weight),
            (body.ln_f, stack.norm.weight),
        ]
        for block, layer in zip(body.h, stack.layers, strict=True):
            attention = layer.self_attention
            copies += [
                (block.ln_1, layer.self_attention_residual.norm.weight),
                (block.attn.c_attn, torch.cat([attention.query.weight, attention.key_value.weight]).T),
                (block.attn.c_proj, attention.output.weight.T),
                (block.ln_2, layer.feedforward_residual.norm.weight),
                (block.mlp.c_fc, layer.feedforward_in.weight.T),
                (block.mlp.c_proj, layer.feedforward_out.weight.T),
            ]
        for module, weight in copies:
            module.weight.copy_(weight)
        torch.testing.assert_close(ours(tokens[:, :0], tokens), theirs(tokens).logits, atol=1e-5, rtol=0)
