"""Finding the answer in a language model's reply."""

import random
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compgen
from compgen.data.extraction import extract_answer
from generator.problem import Problem


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("The answer is 42.", "42", "42"),
        ("8-3 = 5", "8", "5"),
        ("so 8-3", "8", "3"),
        ("(1 - 8) = -7", "1", "-7"),
        ("It is −7!", "-7", "-7"),
        ("She earns $1,234.50, or -$18.00", "1234.5", "-18"),
        ("1,2,3", "1", "3"),
        ("12,3456", "12", "3456"),
        ("about .50 or 3/4", "0.5", "3/4"),
        ("Wait...5", "5", "5"),
        (r"\boxed{007}", "007", "007"),
        ("2e5", "200000", "200000"),
        ("I cannot say", None, None),
    ],
)
def test_the_number_rules(text, first, last):
    assert extract_answer("first-number", text) == first
    assert extract_answer("last-number", text) == last


@settings(max_examples=40)
@given(st.integers(-(10**30), 10**30), st.sampled_from(["{}", "It is {:,}.", "**{}**", "= {:,}.00 in all"]))
def test_an_integer_is_found_as_python_writes_it(number, template):
    assert extract_answer("last-number", template.format(number)) == str(number)


def test_a_regular_expression_gives_its_group_or_its_whole_first_match():
    assert extract_answer(r"#### (\S+)", "3 and 4\n#### 7\n#### 8") == "7"
    assert extract_answer(r"[A-D]\b", "so C or D") == "C"
    assert extract_answer(r"is (\d*)", "it is ?") is None


@pytest.mark.parametrize(
    ("rule", "message"),
    [("last_number", "Did you mean 'last-number'"), ("(", "not a valid regular"), (r"(\d)(\d)", "groups")],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(compgen.InputError, match=message):
        compgen.MODELS.parse({"arch": "predictions", "files": ["a.csv"], "extract": rule})


def read(replies, golds):
    """What is read in each reply, with default settings. No question's own numbers are among the answers."""
    problems = [Problem(f"Question number {row}?", gold) for row, gold in enumerate(golds)]
    return compgen.evaluate(lambda inputs: replies, problems)


def spellings(number):
    if isinstance(number, Fraction):
        sign = "-" if number < 0 else ""
        top, bottom = abs(number.numerator), number.denominator
        return [str(number), rf"{sign}\frac{{{top}}}{{{bottom}}}", rf"\dfrac{{{sign}{top}}}{{{bottom}}}"]
    grouped = f"{number:,}"
    forms = [grouped.replace(",", mark) for mark in ("", ",", "{,}", r"\,", r",\!", "\u202f", " ", "'", "_")]
    forms += [f"{number}.0", f"{grouped}.00", rf"\mathbf{{{number}}}", rf"{number}\text{{ apples}}"]
    dollars = f"{'-' if number < 0 else ''}\\${abs(number):,}"
    return [*forms, *(form.replace("-", "−") for form in forms), dollars]


STYLES = [
    "@",
    " @\n",
    "@.",
    "**@**",
    "The answer is @.",
    "Let me work it out.\n\n12 + 5 = 17, and so we get @",
    "First, 3 * 4 = 12.\nThe final answer is: $@$. I hope that it is correct, after 2 checks.",
    "**Answer: @**\n\nThat took 3 steps.",
    "So $\\boxed{@}$ after 3 steps.",
    "\\[\n\\boxed{x = @}\n\\]",
    "The answer is 11. Wait, that is wrong. The answer is @.",
    "<think>Maybe \\boxed{11}. The answer is 12.</think>\n\nIt comes to @.",
    "Perhaps 11?\n</think>\n@",
    "<answer>@</answer> Confidence: 95",
    "2 + 2 = <<2+2=4>>4\n#### @",
    "答案是@。",
    "结果为@",
    "@\n\nQuestion: What is 61 + 71?\nAnswer: 132",
    "The answer is @.\nQ: How many are 61 and 71? A: The answer is 132.",
    "@\n(61 + 71)=132\n(5 * 5)=25",
    '{"reasoning": "add 3 and 4", "answer": "@", "steps": 2}',
    "@<|endoftext|>In 1999",
    "The result is @. To verify, 42 / 6 = 7.",
    "6 * 7 = @\n\nCheck: 42 / 7 = 6 ✓",
    "@\n\nExplanation: multiply 6 by 7.",
    "First, 2 * 7 = 14. Let me check: 14 / 2 = 7. Now add the rest to get @.",
    "He has **@ eggs** after 7 days.",
    "La respuesta es @ (6 por 7).",
    '```json\n{"result": @, "steps": 2}\n```',
    "Answer:\n1. Multiply 6 by 7.\n2. This gives @.",
    "\\boxed{@ \\text{ cm}^2}\n\nNote that the answer is 2 digits long.",
    "The answer is 41. Wait, that's wrong: 6*7 = @.",
    "It is @, not 7.",
    "The result is @. I verified this in 2 ways.",
    "The expression evaluates to @, using 10 steps.",
]


def test_a_number_is_read_back_from_every_style_of_reply():
    rng = random.Random(0)
    numbers = [rng.choice((1, -1)) * rng.randrange(1, 10 ** rng.randint(1, 12)) for _ in range(40)]
    numbers += [Fraction(rng.randint(-96, 96) or 1, 97) for _ in range(8)]
    replies = []
    expected = []
    for number in numbers:
        for style in STYLES:
            replies.append(style.replace("@", rng.choice(spellings(number))))
            expected.append(str(number))
    # The true answer is another number, so it cannot have helped.
    rows = read(replies, ["0"] * len(replies))
    assert list(zip(replies, rows["prediction"], strict=True)) == list(zip(replies, expected, strict=True))


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        (r"\boxed{\frac{1}{3}}", "3"),
        (r"1{,}250", "250"),
        ("答案是-34", "34"),
        ("<think>It is 27", "27"),
        (r"<think>\boxed{60}</think> \boxed{61}", "60"),
        ("The answer is 8, and not 7.", "7"),
        ("It is 18/6", "3"),
        ("It is 2^3", "3"),
        ("3.5", "5"),
        ("1 2 3", "3"),
        ("", "0"),
        *((rf"\boxed{{{text}}}", "42") for text in (r"42\pi", "42!", "42x", r"\pm 42")),
        *(
            (f"The answer is {text}.", "42")
            for text in ("42 1/2", "42 thousand", "42 or 43", "42 remainder 3", "not 42")
        ),
        ("The answer is 42. Wait, no. 6*7 = 41.", "42"),
    ],
)
def test_a_part_of_a_reply_gets_no_credit(reply, gold):
    assert not read([reply], [gold])["correct"][0]


def test_an_answer_of_words_is_read_too():
    replies = ["walk walk", "Let me see.\nwalk walk", "The answer is: walk walk.", r"\boxed{\text{walk walk}}", "walk"]
    assert list(read(replies, ["walk walk"] * 5)["correct"]) == [True] * 4 + [False]


@pytest.mark.parametrize("echoes", [False, True])
@pytest.mark.parametrize("layout", ["{} = {}\n", "{}={}\n", "Q: What is {}?\nA: {}\n\n", "Question: {}\nAnswer: {}\n"])
def test_a_model_that_runs_on_is_read_whatever_numbers_its_questions_share(layout, echoes):
    splits = {"train": [{"ops": 1, "count": 20}], "test": [{"ops": 6, "count": 30}]}
    data = compgen.make_data({"task": "expressions", "operands": [1, 5], "operators": "+-", "splits": splits})
    rng = random.Random(0)
    replies = []
    for problem in data["test"]:
        before, after = (
            "".join(layout.format(it.input, it.answer) for it in rng.sample(data["train"], 2)) for _ in "ab"
        )
        own = layout.format(problem.input, problem.answer)
        replies.append(before + own + after if echoes else own[own.rindex(problem.answer) :] + after)
    assert compgen.evaluate(lambda inputs: replies, data["test"])["correct"].all()
