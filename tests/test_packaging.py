"""The installed package, away from the checkout. Its dependencies are borrowed from this one."""

import os
import subprocess
import sys
import sysconfig
import venv

from tests.support import ROOT

COMPOSE_EVERYTHING = """
import evalcluster
from evalcluster.config.compose import compose
from evalcluster.config.files import options
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.plan.sweep import check_components

for group in ("model", "benchmark", "mode", "sweep", "cluster"):
    for name in options(group, None):
        check_components(compose(ConfigOverrides.from_arguments([f"{group}={name}"], None)))
        print(f"{group}/{name}.yaml")
print(evalcluster.__file__)
"""


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_installed_wheel_runs_from_any_folder(tmp_path):
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", ROOT, cwd=tmp_path)
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    [wheel] = tmp_path.glob("*.whl")
    run(*pip, "--python", python, "install", "--no-deps", "--no-index", wheel, cwd=tmp_path)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    *composed, location = run(python, "-c", COMPOSE_EVERYTHING, cwd=tmp_path).splitlines()
    assert location.startswith(str(packages))
    assert set(composed) == {str(f.relative_to(ROOT / "conf")) for f in ROOT.glob("conf/*/*.yaml")}
    assert (packages / "evalcluster/reporting/html/report.html.j2").exists()
    assert "quickstart" in run(python, "-m", "evalcluster", "action=list", cwd=tmp_path)
    script = tmp_path / "env/bin/evalcluster"
    plan = run(script, "+benchmark=demo_qa", "+sweep=quickstart", "action=plan", cwd=tmp_path)
    assert "Stage 1: smollm2_135m (272 calls on " in plan
    assert "demo_cedar/demo_judged_pairs" in plan
