"""Generated sentences that ask who did what, which adjective goes with which noun, and what is above what.

Every form has a mirror form with the two targets at each other's positions, and a sentence's twin has the same words.
So neither the words nor their positions tell the targets apart, and only the grammar does.
"""

import hashlib
from dataclasses import dataclass
from functools import cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.declaration import Outline
from compogen.data.factor import Factor
from compogen.data.items import Items
from compogen.data.roles import with_roles
from compogen.spec.data import Roles

ITEMS_PER_CELL = 24
OPENINGS = ("", "they say that ", "it seems that ", "apparently ", "we know that ")


class Grammar(NamedTuple):
    targets: tuple[str, str]
    classes: str
    forms: list[tuple[str, str]]
    """Each with its mirror form. {0} and {1} are the targets, and {2} and {3} the two parts of a filler."""
    fillers: list[str]
    """What else varies. Where it has two parts, a slash divides them."""


GRAMMARS = {
    "roles": Grammar(
        ("agent", "patient"),
        "doctor teacher farmer lawyer pilot dancer soldier baker student",
        [
            ("the {0} has just {2} the {1}", "the {1} was {2} by the {0}"),
            ("it was the {0} who had just {2} the {1}", "it was the {1} who was {2} by the {0}"),
            ("just then the {0} {2} the {1} again", "it was the {1} whom the {0} {2}"),
        ],
        ["chased", "helped", "pushed", "followed", "praised", "called", "watched", "blamed"],
    ),
    "adjectives": Grammar(
        ("car_colour", "door_colour"),
        "red green blue yellow white black pink brown purple",
        [
            ("the {0} car is {2} the {1} door", "the {1} door is {2} the {0} car"),
            ("the car {2} the {1} door is {0}", "the door {2} the {0} car is {1}"),
            ("the car is {0} and the door {2} it is {1}", "the door is {1} and the car {2} it is {0}"),
        ],
        ["near", "beside", "behind", "opposite", "facing", "next to"],
    ),
    "relation": Grammar(
        ("upper", "lower"),
        "book box lamp clock plate cup mirror basket picture",
        [
            ("the {0} is {2} the {1}", "the {1} is {3} the {0}"),
            ("{3} the {0} is the {1}", "{2} the {1} is the {0}"),
            ("someone put the {0} {2} the {1}", "someone put the {1} {3} the {0}"),
        ],
        ["above/below", "over/under", "higher than/lower than", "just above/just beneath"],
    ),
}


def sentences_of(grammar: Grammar) -> tuple[list[str], np.ndarray]:
    """The sentences, and for each its two classes and its frame. The forms take turns in every cell."""
    classes, forms = grammar.classes.split(), [form for pair in grammar.forms for form in pair]

    @cache
    def in_order(low: int, high: int, form: int) -> list[tuple[str, str]]:
        """The openings with the fillers, one for each turn, in an order that twins share."""
        return sorted(
            product(OPENINGS, grammar.fillers),
            key=lambda rest: hashlib.sha256(f"{low} {high} {form} {rest}".encode()).digest(),
        )

    sentences, indices = [], []
    for frame, cell in product(range(ITEMS_PER_CELL), permutations(range(len(classes)), 2)):
        turn, form = divmod(frame, len(forms))
        opening, filler = in_order(min(cell), max(cell), form)[turn]
        text = opening + forms[form].format(*(classes[index] for index in cell), *filler.split("/"))
        sentences.append(f"{text.capitalize()}.")
        indices.append((*cell, frame))
    return sentences, np.array(indices)


@dataclass(frozen=True, kw_only=True)
class SentenceOutline(Outline):
    """Its factors are the two targets. Twins share a value of the nuisance column `frame`."""

    grammar: Grammar

    @property
    def n_items(self) -> int:
        return ITEMS_PER_CELL * self.factors[0].size * (self.factors[0].size - 1)

    @property
    def is_published(self) -> bool:
        return False

    def open(self, name: str) -> FactorDataset:
        sentences, indices = sentences_of(self.grammar)
        factors = (*self.factors, Factor.ordered("frame", ITEMS_PER_CELL))
        return with_roles(
            FactorDataset(name, indices, factors, item_source=Items(sentences)), Roles.of(nuisance="frame")
        )


OUTLINES = {
    f"sentences-{name}": SentenceOutline(
        factors=tuple(
            Factor(target, tuple(grammar.classes.split()), categorical=True) for target in grammar.targets
        ),
        image_shape=None,
        licence="MIT",
        credit="Written by compogen",
        grammar=grammar,
    )
    for name, grammar in GRAMMARS.items()
}
