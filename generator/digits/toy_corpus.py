"""A generated stand-in for a corpus: speeches from a toy grammar, laid out as a play's are."""

from random import Random

from generator.common.seeding import derive_seed, randbelow

_SPEECHES = 7_200  # about as many as Tiny Shakespeare has
_WORDS = {
    "speaker": "KING|QUEEN|MESSENGER|FOOL|First Soldier|Second Soldier|NURSE|DUKE",
    "opening": "Alas,|My lord,|Yet|And so|Tonight|I fear|They say|Once more",
    "quality": "old|proud|weary|gentle|false|silent|restless|honest|pale|distant",
    "thing": "crown|river|brother|letter|storm|garden|stranger|sword|winter|city|promise|shadow",
    "deed": "follows|forgets|guards|betrays|awaits|hides|mourns|summons|outlives|finds",
    "stop": ".|!|?|;",
}


def stand_in_text(seed: int) -> str:
    rng = Random(derive_seed(seed, "stand-in text"))

    def pick(kind: str) -> str:
        words = _WORDS[kind].split("|")
        return words[randbelow(rng, len(words))]

    def line() -> str:
        context, target = (f"the {pick('quality')} {pick('thing')}" for _ in range(2))
        return f"{pick('opening')} {context} {pick('deed')} {target}{pick('stop')}\n"

    def speech() -> str:
        return f"{pick('speaker')}:\n" + "".join(line() for _ in range(1 + randbelow(rng, 4))) + "\n"

    return "".join(speech() for _ in range(_SPEECHES))
