"""The terms that a report uses, so that it can define those that occur in it."""

import re
from collections.abc import Iterable

_TERMS = {
    "held-out split": "Problems that played no part in training a model or in choosing its checkpoint.",
    "OOD": "Out of distribution: problems that differ from the training data in some chosen way.",
    "n": "The number of problems that a number is based on, for each seed.",
    "95% interval": (
        "A 95% confidence interval. It covers the choice of problems and, with several seeds, the variation between "
        "training runs."
    ),
    "seeds": "Each training run has its own random seed. In a table of accuracy, this column has every run's score.",
    "constant": "The score of always giving the commonest answer in the training data.",
    "published": "The score that the study's source reports for its own, full-size model.",
    "slice": "The problems of a split that share one value of a fact, such as those with three operators.",
    "depth": "The number of operators on the longest path from the root of an expression's tree to a number.",
    "shape": "Whether an expression's tree is balanced, a chain to the left or to the right, or mixed.",
    "points": "Percentage points: one accuracy minus another.",
    "teacher-forced": "The model predicts each token from the true tokens before it, not from its own.",
    "help": "Anything that a model had beyond the training problems and their answers.",
    "step labels": "The model was trained on the intermediate steps of each solution, not just on the answer.",
    "with working": "Those steps include long arithmetic, such as a product written as a sum of smaller products.",
    "digit places": "The model is told each digit's place in its number: units, tens and so on.",
    "hand-written loop": "A program, not the model, calls the model again and again and pastes its results together.",
    "fresh rows": "New training problems were drawn for each epoch.",
}


def terms_in(texts: Iterable[str]) -> dict[str, str]:
    """Return the definition of each term that occurs in these texts."""
    text = "\n".join(texts)
    return {
        term: meaning
        for term, meaning in _TERMS.items()
        if re.search(rf"(?<![\w-]){re.escape(term)}s?(?![\w-])", text, re.IGNORECASE)
    }
