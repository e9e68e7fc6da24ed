"""What a column's name suggests that it is."""

import re

from harness.reading.columns import split_unit

_COORDINATE = re.compile(
    r"[xyzs] ?(/|over)? ?[cbld]?|2y ?/ ?b|r ?(/|over)? ?r|eta|arc ?length|position|span ?station|time|"
    r"(coord(inate)?s?|pos(ition)?|points?) ?[xyz012]|[xyz] ?(coord(inate)?|pos(ition)?)|"
    r"(is )?(upper|lower)|side|surf(ace)?|n ?[xyz]|normals? ?[xyz012]"
)
_INCIDENCE = re.compile(r"alpha|alfa|α|aoa|angle of attack|incidence")
_CONDITION = re.compile(
    rf"{_INCIDENCE.pattern}|beta|β|sideslip|aos|re ?c?|reynolds( number)?|ma?|mach( number)?|[mvu] ?inf|ncrit|"
    r"alt(itude)?|j|n|rpm|omega|tsr|v|vel(ocity)?|(air|wind)? ?speed|throttle|freq(uency)?"
)
_RESULT = re.compile(
    r"d?c ?[ldmpftqyn][xyz]?( ?(tot(al)?|surf|norm))?|cm ?pitch|lift|drag|thrust|torque|power|sfc|efficiency|"
    r"pressure( coefficient| ratio)?"
)
_ON_SURFACE = re.compile(r"d?c ?[pf][xyz]?|p|pressure( coefficient)?")
_BOOKKEEPING = re.compile(
    r"date|day|operator|user|status|converged|comments?|notes?|source|interface|file|zone|"
    r"(\w+ )?iter(ations?)?|(rms|max|bgs)\[.*|.*residuals?|(wall|cpu) ?time"
)
_POINT_NUMBER = re.compile(
    r"((tap|port|node|point|pt|sensor|probe|cell|vertex|orifice|strip|row)s? ?(id|no|num(ber)?|name)?)"
)
_SERIAL_NUMBER = re.compile(r"(.* )?(id|no|num|idx|index)|i|#|unnamed \d+|level \d+")
_CASE_NUMBER = re.compile(
    r"(run|case|polar|test|sweep|design|config|sample|sim|shape|eval) ?(id|no|num(ber)?|idx|index)?|id"
)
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


def is_coordinate(name: str) -> bool:
    return bool(_COORDINATE.fullmatch(_words(name)))


def is_incidence(name: str) -> bool:
    return bool(_INCIDENCE.fullmatch(_words(name)))


def is_condition(name: str) -> bool:
    """Whether it says how a design is run, as Mach does, and not what the design is."""
    return bool(_CONDITION.fullmatch(_words(name)))


def is_result(name: str) -> bool:
    return bool(_RESULT.fullmatch(_words(name)))


def is_on_surface(name: str) -> bool:
    return bool(_ON_SURFACE.fullmatch(_words(name)))


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(_words(name)))


def numbers_points(name: str) -> bool:
    return bool(_POINT_NUMBER.fullmatch(_words(name)))


def numbers_cases(name: str) -> bool:
    return bool(_CASE_NUMBER.fullmatch(_words(name)))


def is_numbering(name: str) -> bool:
    return numbers_points(name) or numbers_cases(name) or bool(_SERIAL_NUMBER.fullmatch(_words(name)))


def noun_for(name: str) -> str:
    """In the plural: what the values of this column name."""
    return next((noun for pattern, noun in _NOUNS.items() if re.search(pattern, name.casefold())), "cases")


def _words(name: str) -> str:
    return " ".join(re.split(r"[\s_:.-]+", split_unit(name)[0])).strip()
