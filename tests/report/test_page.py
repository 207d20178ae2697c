import base64
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from result_tables import cell, comparing, lose, stack
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from samefold.report import Section, render
from samefold.verdicts import Comparison, Design, Property, judge

NAME = '<img src=x onerror=alert(1)>"$\\frac$ {{ 7*7 }}'


def page(results, design, **more):
    return render(title="A study", verdicts=judge(results, design), results=results, **more)


@pytest.fixture(scope="module")
def study():
    """A report with every kind of block, in which every name is awkward."""
    labels = {"scenario": NAME, "estimand": NAME + "x" * 60, "se_rows": 0.07, "diag_weight": 2.0}
    subject = lose(cell(NAME, 300, **labels), [1], message=NAME)
    reference = cell("r", 300, se_factor=1.2, se_ht=0.12, se_hajek=0.1, message=NAME, **labels)
    family = {"family": "few_cluster_reference", "methods": "*", "cell": NAME}
    design = Design(
        comparisons=[Comparison(subject=NAME, reference="r", require="equivalent")],
        properties=[Property(**family), Property(**family, role="control", transform="row_se")],
        truth_scenarios="*",
    )
    results = stack(subject, reference)
    return render(
        title=NAME,
        verdicts=judge(results, design),
        results=results,
        sections=[Section("Extra " + NAME, [NAME], [pd.DataFrame({NAME: [NAME]})], NAME)],
        settings={NAME: {NAME: [NAME], "folds": 5}, "r": {"folds": 10}},
        provenance={NAME: {NAME: NAME}},
        command=NAME,
    )


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    for flag in ["--headless", "--no-first-run", *(f"--disable-{feature}" for feature in quiet)]:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, Service(driver)) as running:
        yield running


@pytest.fixture
def opened(browser, study, tmp_path):
    (tmp_path / "report.html").write_text(study, encoding="utf-8")
    browser.get((tmp_path / "report.html").as_uri())
    return browser


@pytest.mark.browser
def test_the_page_opens_with_its_conclusion_and_needs_nothing_else(opened):
    assert opened.find_element("id", "conclusion").text.startswith(
        "✗ A requirement is undecided, and so not met"
    )
    assert [title.text for title in opened.find_elements("tag name", "h2")] == [
        "Agreement",
        "Paired intervals against their margins",
        "Differences, sample by sample",
        "Each method against the truth",
        "Coverage, sample by sample",
        "Horvitz-Thompson or Hájek",
        "Properties and their controls",
        "Extra " + NAME,
        "Failures and warnings",
        "Diagnostics",
        "Resolved settings",
        "Provenance",
    ]
    assert opened.execute_script("return performance.getEntriesByType('resource')") == []
    assert opened.get_log("browser") == []


@pytest.mark.browser
def test_names_stay_text(opened):
    assert opened.title == opened.find_element("tag name", "h1").text == NAME
    drawn = opened.execute_script("return [...document.images].map(i => i.naturalWidth > 0)")
    assert drawn == [True] * 3
    assert opened.find_elements("css selector", "[onerror], script") == []


@pytest.mark.browser
@pytest.mark.parametrize("width", [340, 1200])
def test_nothing_runs_off_the_screen(opened, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    opened.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    too_wide = "[...document.querySelectorAll('html, .scroll')].filter(e => e.scrollWidth > e.clientWidth)"
    assert opened.execute_script(f"return {too_wide}.map(e => e.innerText.slice(0, 80))") == []


@pytest.mark.browser
def test_it_prints_on_a_few_pages(opened):
    assert 2 <= base64.b64decode(opened.print_page()).count(b"/Type /Page\n") <= 8


def test_one_data_set_gets_its_numbers_side_by_side_and_no_plot():
    results = stack(cell(replicates=1, estimate=0.1234567), cell("r", 1)).drop(columns="truth")
    html = page(results, comparing())
    assert "<h2>Estimates" in html and "0.1234567" in html and "<img" not in html


def test_an_equivalent_row_is_not_shown_as_the_match_that_was_required():
    assert "&nbsp;differs" in page(stack(cell(bias=0.01), cell("r")), comparing())
    assert "underpowered" not in page(stack(cell(replicates=5, bias=0.01), cell("r", 5)), comparing())


def test_plots_are_capped_and_show_failures_first():
    cells = [cell(replicates=200, scenario=f"s{i}", bias=2 * (i == 11)) for i in range(12)]
    html = page(stack(*cells), Design())
    assert html.count("<img") == 6 and "s11 · python, coverage" in html


@pytest.mark.parametrize("replicates", [1, 2, 40])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda table: lose(table, table.replicate, "crashed"),
        lambda table: lose(table, table.replicate[1:]),
        lambda table: table.assign(se=np.nan, lower=np.nan, upper=np.nan),
        lambda table: table.assign(estimate=0.5),
        lambda table: table.assign(estimand="another"),
    ],
)
def test_a_degenerate_side_still_gets_a_report(replicates, spoil):
    results = stack(cell(replicates=replicates, bias=0.5), spoil(cell("r", replicates)))
    html = page(results, comparing("equivalent"))
    assert "not met" in html and ">nan" not in html


def test_a_report_needs_no_verdicts_and_imports_matplotlib_only_to_draw():
    code = (
        "import sys; from samefold.report import render;"
        "page = render(title='t', headline='Nothing moved.', verdicts=None, results=None);"
        "print('Nothing moved.' in page, 'matplotlib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]
