import json

import pytest
from helpers import generate, write

import compgen
from generator.readers import stream_arithmetic
from generator.readers.columns import Columns


def found(result, kind):
    return [finding for finding in result["findings"] if finding["kind"] == kind]


def test_planted_faults_are_counted():
    train = write("train.csv", "input,output,depth\n1+2,3,1\n1 + 2,3,1\n(3*4)-1,11,2\n5-2,4,2\n6/1,6,1\n7/2,3.5,1\n")
    test = write("test.txt", "1+2=3\n(4*3)-1=11\n2-5=-3\n(1+2)*4=12\n9 mod 80=9\n")
    first, second = compgen.audit([train, test])["files"]
    assert (first["rows"], first["duplicates"], first["wrong_answers"], first["false_facts"]) == (6, 1, 1, {"depth": 1})
    assert first["trivial_divisors"] == {"1": 1, "-1": 0}
    assert (second["in_train"], second["in_train_commuted"], second["memorised_steps"]) == (1, 2, 2)
    assert second["unseen_tokens"] == sorted("9mod80")
    assert second["constant_baseline"] == {"answer": "3", "correct": 1, "accuracy": 0.2}


def test_the_published_datas_known_faults(published):
    names = ["train", "test", "ood_ops4", "ood_ops5", "ood_ops6", "ood_ops7"]
    result = compgen.audit([published / f"study1/{name}.json" for name in names])
    files = dict(zip(names, result["files"], strict=True))
    assert files["train"]["trivial_divisors"] == {"1": 896, "-1": 43}
    assert [files[name]["median_abs_answer"] for name in names if name != "test"] == [45, 113, 159, 198, 217]
    assert [files[name]["memorised_steps"] for name in ("test", "ood_ops4", "ood_ops7")] == [513, 228, 45]
    assert files["ood_ops7"]["constant_baseline"] == {"answer": "0", "correct": 22, "accuracy": 0.022}
    assert [finding["severity"] for finding in found(result, "trivial_divisors")] == ["fault"] * 6
    assert ["answer size" in finding["message"] for finding in found(result, "confounded_factors")] == [True] * 4
    assert not found(result, "false_facts") + found(result, "wrong_answers") + found(result, "not_out_of_distribution")
    (confound,) = found(
        compgen.audit([published / "study2/train.json", published / "study2/ood.json"]), "confounded_factors"
    )
    assert "depth (all 2 -> all 3); shape (all balanced -> " in confound["message"]


def test_the_retired_datas_known_faults(reference):
    result = compgen.audit([reference / f"expressions-v1/study2/{name}.json" for name in ("train", "ood")])
    train, ood = result["files"]
    assert (train["duplicates"], train["ops"]["2"], ood["in_train"], ood["depth"]) == (97, 430, 26, {"2": 1000})
    assert "no depth-3 row" in found(result, "not_out_of_distribution")[0]["message"]


def test_our_own_data_has_no_faults():
    folder = generate({"train": [{"ops": 3, "count": 2000}], "ood": [{"ops": 5, "count": 300}]})
    result = compgen.audit([folder / "train.jsonl", folder / "ood.jsonl"])
    assert [finding for finding in result["findings"] if finding["severity"] == "fault"] == []
    assert not found(result, "uneven_operators") + found(result, "trivial_divisors")
    assert json.loads(json.dumps(result)) == result


SUMS = "input,output,note\n" + "".join(f"{n}+17,{n + 17},a\n" for n in range(20, 30))


@pytest.mark.parametrize(
    ("text", "is_streamed"),
    [
        (SUMS, True),
        (SUMS + "20+17,5,#REF!\n,,\n2*3,6.0,b\n", True),
        (SUMS + "---,---,---\n", False),
        (SUMS + "7,7.0,a\n", False),
        (SUMS + "What is 2 plus 3?,5,a\n", False),
        ("input,output\n1+2,so #### 3\n", False),
        ("input,output,modulus\n4+5,9,7\n6+6,12,7\n", False),
        ("".join(f"{n}+100={str(n + 100)[::-1]}\n" for n in range(23, 29)), False),
    ],
    ids=["plain", "faulty", "rule", "bare number", "worded", "working", "false modulus", "reversed"],
)
def test_streaming_a_file_changes_nothing_in_its_audit(text, is_streamed, monkeypatch):
    path = write("rows.txt", text)
    assert (stream_arithmetic(path, Columns(), lambda *row: None) is not None) == is_streamed
    result = compgen.audit([path, path])
    monkeypatch.setattr("generator.audit.stream_arithmetic", lambda *arguments: None)
    assert compgen.audit([path, path]) == result


def test_a_copying_task_is_not_held_to_arithmetic():
    (file,) = compgen.audit([write("reverse.txt", "123=321\n45=54\n")])["files"]
    assert file["wrong_answers"] is None


def test_brackets_hide_no_overlap_but_leading_zeros_make_another_problem():
    train = write("a.txt", "2+3=5\n1+2+3=6\n")
    test = write("b.txt", "(2 + 3)=5\n((1+2)+3)=6\n1+(2+3)=6\n02+03=5\n")
    assert compgen.audit([train, test])["files"][1]["in_train"] == 2


def test_decimals_may_be_rounded_cut_off_or_floats():
    right = f"10/3={10 / 3}\n0.1+0.2={0.1 + 0.2}\n1/30000={1 / 30000}\n2/3=0.67\n2/3=0.66\n-2/3=-0.66\n"
    wrong = "0.11+0.22=0.4\n0.15*0.1=0.1\n2/3=0.68\n1+1=2.1\n1+1=1.9\n"
    assert [file["wrong_answers"] for file in compgen.audit([write("a", right), write("b", wrong)])["files"]] == [0, 5]


def test_a_users_own_columns_and_a_shifted_mix_are_no_faults():
    own = write("own.csv", "input,output,gold,ops,result\n1+1,7,2,+,correct\n")
    (file,) = compgen.audit([own], {"output": "gold"})["files"]
    assert (file["wrong_answers"], file["false_facts"]) == (0, {})
    mix = {"+": 6, "-": 1, "*": 1, "/": 1}
    folder = generate({"train": [{"ops": 3, "count": 1000}], "ood": [{"ops": 3, "count": 200, "mix": mix}]})
    result = compgen.audit([folder / "train.jsonl", folder / "ood.jsonl"])
    assert not found(result, "not_out_of_distribution")
    assert "operator mix (" in str(result["findings"])
