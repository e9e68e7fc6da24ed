"""MLflow's pages, as a user sees them in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.runtime.tracking import Tracker
from tests.processes import free_port, mlflow_runs, serving
from tests.studies import run_here, write_study

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.long, pytest.mark.skipif(not CHROMIUM, reason="needs chromium")]
OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def test_the_link_opens_the_ranked_configurations_and_the_study_shows_its_report(tmp_path):
    tracker, port = Tracker(), free_port()
    study = run_here(write_study(tmp_path), observers=[tracker], report=True)
    link = re.search(r"http://\S+", tracker.closing_words())[0].replace(":5000/", f":{port}/")
    runs = mlflow_runs(tmp_path / "runs/mlflow.db", "wing")
    (study_run,), (winner,) = runs.index[runs["harness.kind"] == "study"], runs.index[runs["winner"] == "yes"]
    run_page = link.partition("?")[0]
    names = runs.dropna(subset="harness.configuration").set_index("harness.configuration")["mlflow.runName"]
    expect.set_options(timeout=40_000)
    command = re.search("MLflow: (.*) then open", tracker.closing_words())[1]
    (tmp_path / "polars").mkdir()  # a user's data, and the name of a library that MLflow looks for
    with serving(command, tmp_path, port), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1700, "height": 1000})

        page.goto(link)
        rows = page.get_by_role("link", name=re.compile(r"^(MTL|FCN) \d"))
        expect(rows).to_have_count(3)
        from_the_top = sorted(rows.all(), key=lambda row: row.bounding_box()["y"])
        assert [row.inner_text() for row in from_the_top] == names[study.leaderboard.index].tolist()
        for column in ("val_mse", "test_mse", "k", "winner"):
            expect(page.get_by_role("columnheader").get_by_text(column, exact=True)).to_be_visible()
        page.screenshot(path=tmp_path / "configurations.png")

        page.goto(f"{run_page}/{winner}/model-metrics")
        expect(page.get_by_text("L_f", exact=True).first).to_be_in_viewport()
        expect(page.locator(".scatterlayer .js-line").first).to_be_attached()
        page.screenshot(path=tmp_path / "curves.png")

        page.goto(f"{run_page}/{study_run}")
        expect(page.get_by_text("wing.csv").first).to_be_visible()
        expect(page.get_by_role("row").filter(has_text="progress")).to_contain_text(
            re.compile(r"progress\s*1(?![.\d])")
        )
        expect(page.get_by_role("link", name="model", exact=True).first).to_be_visible()
        page.screenshot(path=tmp_path / "study.png")

        page.goto(f"{run_page}/{study_run}/artifacts/report.html")
        figure = page.frame_locator("iframe").locator("img").first
        expect(figure).to_be_visible()
        assert figure.evaluate("image => image.naturalWidth") > 100
        page.screenshot(path=tmp_path / "report.png")
