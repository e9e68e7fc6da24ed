import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness.data.study_data import load_study_table
from harness.study.plan import Plan
from harness.study.provenance import command, redact
from search_spaces.loading import load_study, shipped
from search_spaces.parsing import parse_words
from tests.studies import write_study
from trainables.errors import UserError


def plan(study, *words):
    spec = load_study(study, parse_words(words))
    return Plan(spec, load_study_table(spec))


def configurations(found):
    return [own for space in found.spaces for c in found.grids[space.name] for own in found.configurations(space, c)]


@pytest.mark.parametrize("name", [name for name in shipped() if name != "table"])
def test_every_shipped_study_makes_a_plan(name):
    found = plan(name)
    assert found.spec.description
    assert [space.name for space in found.spaces] == list(found.spec.models)


def test_a_key_that_does_not_apply_multiplies_nothing():
    names = [own.name for own in configurations(plan("smoke", "models.MTL.partition_dim=[X,v]", "models.FCN=null"))]
    partitions = [f"MTL allocator=partition partition_dim={column}" for column in "xv"]
    assert names == ["MTL allocator=kmeans", *partitions]


def test_matched_fcns_have_the_size_of_each_clusternet():
    sizes = {}
    for own in configurations(plan("burgers_k_sweep")):
        sizes.setdefault(own.model, set()).add(own.settings.parameters(3, 1))
    assert 4 * (8641 + 26) in sizes["MTL"]
    assert sorted(sizes["FCN_equal"]) == pytest.approx(sorted(sizes["MTL"]), rel=0.01)


def test_a_later_budget_replaces_an_earlier_one():
    def steps(*words):
        return {own.settings.steps for own in configurations(plan(*words))}

    assert steps("smoke", "train.steps=7") == {7}
    assert steps("burgers_quality", "train.epochs=2") == {174}  # the same under every degradation
    assert steps("smoke", "models.FCN.steps=5") == {5, 870}


def test_a_flat_list_of_edges_is_one_choice():
    words = ["smoke", "models.FCN=null", "models.MTL.allocator=partition"]
    assert [own.settings.k for own in configurations(plan(*words, "models.MTL.edges=[1,2]"))] == [3]
    assert [own.settings.k for own in configurations(plan(*words, "models.MTL.edges=[[1],[1,2,3]]"))] == [2, 4]


def test_text_stays_text():
    words = ["a=[no,010,1e-3]", "b=[rms[Rho], |U|]", "c=*.csv", "d=${oc.env:HOME}", "e=runs/M{Mach}", "f==1+1"]
    parsed = parse_words(words)
    assert list(parsed.values()) == [["no", "010", "1e-3"], ["rms[Rho]", "|U|"], *(word[2:] for word in words[2:])]


def test_the_remake_command_parses_back_without_places_or_credentials():
    given = {"data.inputs": ["a b", "rms[Rho]", "no", "α"], "models.FCN": None, "seeds": "3"}
    words = shlex.split(command("table", given | {"out": "/somewhere", "tracking.uri": "http://me:pw@host"}))
    assert parse_words(words[4:]) == given


@pytest.mark.parametrize("uri", ["postgresql://me:s3c@r/et@host/db", "postgresql://host/db?password=s3c&x=1"])
def test_credentials_are_removed(uri):
    assert redact(f"failed at {uri} twice") == "failed at postgresql://host/db twice"


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("seed=3", "Unknown key 'seed'. Did you mean 'seeds'"),
        ("train.epoch=3", "Did you mean 'epochs'"),
        ("search.sampler=tep", "Did you mean 'tpe'"),
        ("models.MLT.k=2", "Did you mean 'MTL'"),
        ("models.MTL.familly=fcn", "Did you mean 'family'"),
        ("models.MTL.family=clusternets", "Did you mean 'clusternet'"),
        ("models.MTL.partition_dim=xx", "partition_dim.*'x'"),
        ("models.MTL.k=2,4", "models.MTL.k: Input should be a valid integer"),
        ("models.MTL.k=25", "k=25 is more than the 24 distinct values of 'x'"),
        ("models.MTL.k=[]", "empty list"),
        ("models.MTL.widths=3*99999", "1 to 4096 units"),
        ("models.MTL.widths=16*4096", "limit is 20,000,000"),
        ("models.MTL.steps={low: 1, high: 900000000}", "over 10,000 configurations"),
        ("train.lr={low: 1e-4, high: 1e-2}", "search.sampler=tpe"),
        ("train.lr=nan", "finite"),
        ("search.sampler=tpe", "needs a budget"),
        ("search.objective=test_mae", "Use val_mae"),
        ("search.objective=val_tail", "Did you mean 'val_tail_m"),
        ("winner.smooth=true", "train.activation=silu"),
        ("name=../elsewhere", "cannot name a folder"),
        ("name=..", "cannot name a folder"),
        ("name=mlflow.db", "cannot name a folder"),
        ("seeds", "Expected key=value"),
    ],
)
def test_mistakes_name_their_fix(word, message):
    with pytest.raises(UserError, match=message):
        plan("smoke", word)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seeds: !!python/object/apply:os.getcwd []", "line 1: could not determine a constructor"),
        ("seeds: 2\nseeds: 3", "line 2: 'seeds' is set twice"),
        ("data:\n\tsource: burgers", "line 2.*Indent with spaces"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "fewer aliases"),
        ("- 1", "key: value"),
    ],
    ids=["code", "twice", "tab", "aliases", "list"],
)
def test_bad_study_files(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(UserError, match=message):
        load_study(str(tmp_path / "bad.yaml"), {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_file_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "windows.yaml"
    path.write_text(shipped()["smoke"].read_text(), encoding, newline="\r\n")
    assert load_study(str(path), {"name": "smoke"}) == load_study("smoke", {})


@pytest.mark.parametrize(
    ("words", "status", "shown"),
    [
        ([], 0, "burgers_k_sweep"),
        (["--help"], 0, "dry_run=true"),
        (["study=burgers_k_sweep", "dry_run=true"], 0, "27 configurations x 5 seeds = 135 fits"),
        (["study=burger_k_sweep"], 2, "Did you mean 'burgers_k_sweep'"),
        (["study=smoke", "sedes=3"], 2, "Did you mean 'seeds'"),
        (["study=table"], 2, "data.source is needed"),
    ],
)
def test_quick_commands_import_nothing_slow_and_write_nothing(tmp_path, words, status, shown):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harness.run", *words], cwd=tmp_path, capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "Traceback" in done.stderr, list(tmp_path.iterdir())) == (status, False, [])
    assert shown in done.stdout + done.stderr
    assert not imported & {"torch", "ray", "mlflow", "optuna", "sklearn", "numba", "matplotlib"}


def test_a_model_past_its_row_limit_is_left_out_with_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr("trainables.families.classical_settings.RBFSettings.row_limit", 100)
    found = plan(write_study(tmp_path), "models.RBF.family=rbf")
    assert [space.name for space in found.spaces] == ["MTL", "FCN"]
    assert "RBF is left out: it takes up to 100 rows" in found.notes[-1]


def test_the_manual_shows_a_real_study_and_a_real_family(tmp_path):
    def blocks(page, language):
        return re.findall(f"```{language}\n(.*?)```", (Path(__file__).parents[1] / "docs" / page).read_text(), re.S)

    study, conditions = blocks("studies.md", "yaml")
    (tmp_path / "my_study.yaml").write_text(study + conditions.replace("Ma}", "v}"))
    assert plan(str(tmp_path / "my_study.yaml")).most_fits == (6 + 2) * 6 * 5
    family = blocks("extending.md", "python")[0]
    assert family[family.index("class ") :] in (Path(__file__).parent / "plugin/my_families.py").read_text()
