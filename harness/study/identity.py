"""What a fit is known by. A stored fit is reused only if all of this is the same."""

from harness.data.dataset import Dataset
from search_spaces.space import Space
from search_spaces.study import StudySpec
from trainables.hashing import digest
from trainables.settings import Settings


def condition_key(data_hash: str, name: str, dataset: Dataset, spec: StudySpec, format1: bool) -> str:
    degrading = dataset.condition.model_dump(exclude={"split", "train"})
    if format1:
        split = (dataset.condition.split or spec.split).model_dump() | {"folds": dataset.split.folds}
        return digest(data_hash, name, split, spec.tail, degrading)
    return digest(data_hash, name, dataset.split.fingerprint, spec.tail, degrading)


def configuration_key(condition: str, space: Space, settings: Settings, format1: bool) -> str:
    """Settings at their defaults are left out, so that a family can gain one. A new default needs a new `revision`."""
    if format1 and settings.revision == 1:
        return digest(condition, space.name, space.family, settings.in_effect())
    changed = settings.model_dump(mode="json", exclude_defaults=True)
    in_effect = {
        key: value for key, value in changed.items() if settings.applies(key, settings.model_dump(mode="json"))
    }
    return digest(condition, space.name, space.family, settings.revision, in_effect)
