import tomllib

import yaml

import reference
from sandbox.processes import REPOSITORY


def test_the_page_of_reasons_is_current():
    assert reference.PAGE.read_text() == reference.render(), "run `make docs`"


def test_the_chart_and_the_package_have_one_version():
    chart = yaml.safe_load((REPOSITORY / "helm/rayvitals/Chart.yaml").read_text())
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"]
