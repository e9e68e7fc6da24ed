"""What a column's name suggests that it is."""

import re
from collections.abc import Callable

from harness.reading.columns import split_unit


def _any_of(*patterns: str) -> Callable[[str], bool]:
    """A test of a name, whatever its case, unit and punctuation."""
    expression = re.compile("|".join(patterns))
    return lambda name: bool(expression.fullmatch(re.sub(r"[\s_:.-]+", " ", split_unit(name)[0]).strip()))


_INCIDENCE = r"alpha|alfa|α|aoa|angle of attack|incidence"
_POINT_NUMBER = r"(tap|port|node|point|pt|sensor|probe|cell|vertex|orifice|strip|row)s? ?(id|no|num(ber)?|name)?"
_CASE_NUMBER = r"(run|case|polar|test|sweep|design|config|sample|sim|shape|eval) ?(id|no|num(ber)?|idx|index)?|id"
_NOUNS = {
    "prop": "propellers",
    "foil": "airfoils",
    "wing": "wings",
    "blade": "blades",
    "rotor": "rotors",
    "polar": "polars",
    "design|geom|shape|config": "designs",
    "run|file|test|sim": "runs",
    "zone": "zones",
}

is_coordinate = _any_of(
    r"[xyzs] ?(/|over)? ?[cbld]?|2y ?/ ?b|r ?(/|over)? ?r|eta|arc ?length|position|span ?station|time",
    r"(coord(inate)?s?|pos(ition)?|points?) ?[xyz012]|[xyz] ?(coord(inate)?|pos(ition)?)",
    r"(is )?(upper|lower)|side|surf(ace)?|n ?[xyz]|normals? ?[xyz012]",
)
is_incidence = _any_of(_INCIDENCE)
# A condition says how a design is run, and not what the design is.
is_condition = _any_of(
    _INCIDENCE,
    r"beta|β|sideslip|aos|re ?c?|ma?|(mach|re|reynolds) ?(no|num|number)?|[mvu] ?inf|ncrit",
    r"alt(itude)?|j|n|rpm|omega|tsr|v|vel(ocity)?|(air|wind)? ?speed|throttle|freq(uency)?",
)
is_result = _any_of(
    r"d?c ?[ldmpftqyn][xyz]?( ?(tot(al)?|surf|norm))?|cm ?pitch",
    r"lift|drag|thrust|torque|power|sfc|efficiency|pressure( coefficient| ratio)?",
)
is_on_surface = _any_of(r"d?c ?[pf][xyz]?|p|pressure( coefficient)?")
numbers_points = _any_of(_POINT_NUMBER)
numbers_cases = _any_of(_CASE_NUMBER)
is_bookkeeping = _any_of(
    _POINT_NUMBER,
    _CASE_NUMBER,
    r"(.* )?(id|no|num|idx|index)|i|#|unnamed \d+|level \d+",
    r"date|day|operator|user|status|converged|comments?|notes?|source|interface|file|zone",
    r"(\w+ )?iter(ations?)?|(rms|max|bgs)\[.*|.*residuals?|(wall|cpu) ?time",
)


def noun_for(name: str) -> str:
    """In the plural: what the values of this column name."""
    return next((noun for pattern, noun in _NOUNS.items() if re.search(pattern, name.casefold())), "cases")
