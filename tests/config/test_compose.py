from pathlib import Path

import numpy as np
import pytest
from hydra import compose as hydra_compose
from hydra import initialize_config_dir

from evalcluster import UsageError
from evalcluster.config.compose import compose
from evalcluster.config.files import options
from evalcluster.config.overrides import ConfigOverrides
from evalcluster.plan.sweep import check_components
from tests.scripted import Polite
from tests.support import configure

NAMED = ("model=smollm2_135m", "benchmark=llmbar")


@pytest.fixture
def config_dir(tmp_path):
    files = {
        "model/mine.yaml": "mine:\n  path: org/mine\n  dtype: bfloat16\n",
        "model/flat.yaml": "path: org/flat\n",
        "model/stray.yaml": "stray:\n  path: org/stray\nverdict: text\n",
        "model/v2.5.yaml": "v2.5:\n  path: org/dotted\n",
        "sweep/one_order.yaml": "mode:\n  pairwise:\n    both_orders: false\n",
        "sweep/typo.yaml": "mode:\n  pairwse:\n    both_orders: false\n",
        "sweep/two_oracles.yaml": "oracle: [f1, exact_match]\n",
        "model/broken.yaml": "broken: [\n",
        "model/smollm2_360m.yaml": "smollm2_360m:\n  path: org/my_copy\n",
        "config.yaml": "belongs_to: another program\n",
        "sweep/study.yaml": "\ufeff# Saved on Windows.\r\n# @package _global_\n"
        "defaults:\n  - override /model: [smollm2_135m, mine]\n  - override /benchmark: [drop]\n"
        "limit: 7\nmlflow:\n  experiment: ${name}-${limit}\n"
        "model:\n  mine:\n    temperature: 0.5\n  inline:\n    path: org/inline\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_naming_nothing_runs_the_quickstart():
    config = configure("limit=3")
    assert (config.name, config.limit) == ("quickstart", 3)
    assert config.judges == ("smollm2_135m", "demo_ash", "demo_birch", "demo_cedar", "demo_elm")
    assert list(config.benchmark) == ["demo_judged_pairs"]


def test_only_what_was_named_runs():
    config = configure(*NAMED)
    assert (config.judges, list(config.benchmark)) == (("smollm2_135m",), ["llmbar"])
    assert str(config.directory) == "runs/default"


@pytest.mark.parametrize(
    "typed", ["drop,llmbar", "[drop,llmbar]", "[drop, llmbar]", "drop,llmbar,drop"]
)
def test_commas_make_a_list(typed):
    assert list(configure(f"benchmark={typed}").benchmark) == ["drop", "llmbar"]


@pytest.mark.parametrize(
    ("arguments", "judges"),
    [
        ([], {"smollm2_135m", "mine", "inline"}),
        (["model=smollm2_1_7b"], {"smollm2_1_7b"}),
        (["+model=smollm2_1_7b"], {"smollm2_135m", "mine", "inline", "smollm2_1_7b"}),
        (["hf=org/New-1.5B"], {"new_1_5b"}),
        (["+hf=org/New"], {"smollm2_135m", "mine", "inline", "new"}),
        (["model=mine", "hf=org/New"], {"mine", "new"}),
    ],
)
def test_a_sweeps_models_are_replaced_or_added_to(config_dir, arguments, judges):
    config = configure("+sweep=study", *arguments, config_dir=config_dir)
    assert set(config.judges) == set(config.model) == judges


def test_values_override_a_sweep_which_overrides_a_models_file(config_dir):
    arguments = ["+sweep=study", "limit=9", "engine=vllm", "model.inline.engine=transformers"]
    config = configure(*arguments, config_dir=config_dir)
    mine = config.model["mine"]
    assert (mine.dtype, mine.temperature, mine.engine) == ("bfloat16", 0.5, "vllm")
    assert config.model["inline"].engine == "transformers"
    assert (config.name, config.mlflow.experiment) == ("study", "study-9")


def test_the_users_file_takes_the_place_of_a_shipped_one(config_dir):
    config = configure("model=smollm2_360m", config_dir=config_dir)
    assert config.model["smollm2_360m"].path == "org/my_copy"


@pytest.mark.parametrize(
    "text",
    [
        "평가",
        "labels(1)",
        "a b,c",
        "007",
        "no",
        "${oc.env:HOME}",
        r"C:\x\${y}",
        "{a: b}",
        "x=y",
        "???",
    ],
)
def test_values_are_taken_as_typed(text):
    config = configure(*NAMED, f"data_dir={text}", f"model.smollm2_135m.revision={text}")
    assert config.data_dir == config.model["smollm2_135m"].revision == text


def test_engine_arguments_are_typed_as_yaml():
    typed = ["gpu_memory_utilization=0.5", "enforce_eager=true", "quantization=fp8"]
    config = configure(*NAMED, *(f"model.smollm2_135m.engine_args.{pair}" for pair in typed))
    assert list(config.model["smollm2_135m"].engine_args.values()) == [0.5, True, "fp8"]


def test_a_model_named_by_hf_takes_nothing_from_a_config_of_that_name(config_dir):
    for sweep in ([], ["+sweep=study"]):
        mine = configure(*sweep, "hf=other/mine", config_dir=config_dir).model["mine"]
        assert (mine.path, mine.dtype, mine.temperature) == ("other/mine", "auto", None)


def test_a_name_may_have_dots(config_dir):
    config = configure("model=v2.5", "model.v2.5.verdict=text", config_dir=config_dir)
    assert config.model["v2.5"].verdict == "text"


def test_setting_a_modes_option_does_not_name_the_mode(config_dir):
    in_python = ConfigOverrides.from_keywords({"mode": {"pairwise": {"both_orders": False}}}, None)
    in_a_file = configure("+sweep=one_order", config_dir=config_dir)
    for config in (compose(in_python), in_a_file):
        assert (list(config.mode), config.modes_named) == (
            ["self_eval", "pairwise", "pointwise"],
            False,
        )
        assert config.mode["pairwise"]["both_orders"] is False


def test_python_values_need_no_conversion():
    keys = {"hf": Path("org/m"), "benchmark": {"drop": 1}.keys(), "limit": np.int64(3)}
    config = compose(ConfigOverrides.from_keywords(keys | {"format": Polite}, None))
    assert (config.judges, list(config.benchmark), config.limit) == (("m",), ["drop"], 3)
    assert config.model["m"].format == "tests.scripted.Polite"


def test_a_file_that_hydra_would_not_see_is_named(config_dir):
    with pytest.raises(UsageError, match="has no configs in model/"):
        configure(config_dir=config_dir / "model")
    (config_dir / "model/smollm2_135m.yml").write_text("smollm2_135m:\n  path: mine\n")
    with pytest.raises(UsageError, match=r"Rename .* to smollm2_135m\.yaml"):
        configure(config_dir=config_dir)


@pytest.mark.parametrize(
    "arguments",
    [["benchmark.drop.files=mine.json"], ["benchmark.drop.source.split=train", "data_dir=data"]],
)
def test_a_setting_of_the_source_that_is_not_in_use_is_refused(arguments):
    with pytest.raises(UsageError, match="has no effect"):
        configure("benchmark=drop", *arguments)


def test_an_oracle_model_is_configured_but_not_judged():
    config = configure(*NAMED, "oracle=smollm2_360m", "model.smollm2_360m.dtype=float16")
    assert config.judges == ("smollm2_135m",)
    assert config.model["smollm2_360m"].dtype == "float16"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("limt=5", "Unknown key 'limt'. Did you mean 'limit'?"),
        ("+limt=5", "Did you mean 'limit'?"),
        ("models=x", "Did you mean 'model'?"),
        ("judges=x", "Unknown key 'judges'"),
        ("+model=smolm2_360m", "Did you mean 'smollm2_360m'?"),
        ("+model=Qwen/Qwen3-8B", "hf=Qwen/Qwen3-8B"),
        ("+benchmark=squad", "Did you mean 'squad_v2'?"),
        ("mode=selfeval", "Did you mean 'self_eval'?"),
        ("+sweep=quickstrat", "Did you mean 'quickstart'?"),
        ("cluster=locl", "Did you mean 'local'?"),
        ("cluster.adress=x", "Did you mean 'address'?"),
        ("mlflow.url=x", "Did you mean 'uri'?"),
        ("action=plna", "Did you mean 'plan'?"),
        ("unparsed=dorp", "Did you mean 'drop'?"),
        ("oracle=exact", "Did you mean 'exact_match'?"),
        ("format=bracket", "Did you mean 'brackets'?"),
        ("model.smollm2_135m.dtpe=float32", "Did you mean 'dtype'?"),
        ("model.smollm2_135m.dtype=bf16", "Did you mean 'bfloat16'?"),
        ("model.smollm2_13m.dtype=float32", "Did you mean 'smollm2_135m'?"),
        ("model.dtype=float32", "model.NAME.KEY=VALUE"),
        ("mode.pairwise.both_order=false", "Did you mean 'both_orders'?"),
        ("benchmark.llmbar.subsets=Natural,Manul", "Did you mean 'Manual'?"),
        ("benchmark.llmbar._target_=no.Such", "cannot import 'no'"),
        ("benchmark.llmbar._target_=pathlib.Path", "must subclass evalcluster.plugins.Benchmark"),
        ("limit=0", "limit=0: this should be greater than 0"),
        ("limit=many", "limit=many: this should be a valid integer"),
        ("hf=a/same,b/Same", "would both be named 'same'"),
        ("llmbar", "Expected key=value"),
        ("+model=flat", "must hold its keys under one heading, `flat:`"),
        ("+model=stray", "Indent verdict."),
        ("+sweep=two_oracles", "choose one"),
        ("hf=", "hf is empty"),
        ("hf=./smollm2_135m", "a second model the name 'smollm2_135m'"),
        ("+sweep=typo", "mode.pairwse needs a _target_"),
        ("dtype=float32", "model.NAME.dtype"),
        ("model.smollm2_135m.name=other", "cannot be set"),
        ("format=tests.scripted.polite", "Did you mean 'Polite'?"),
        ("+model=broken", "broken.yaml"),
    ],
)
def test_a_mistake_is_named(config_dir, argument, message):
    with pytest.raises(UsageError) as raised:
        check_components(configure(*NAMED, argument, config_dir=config_dir))
    assert message in str(raised.value)


@pytest.mark.parametrize("group", ["model", "benchmark", "mode", "sweep", "cluster"])
def test_every_shipped_config_composes(group):
    assert options(group, None)
    for name in options(group, None):
        check_components(configure(f"{group}={name}"))


def test_a_callers_own_hydra_is_left_as_it_was(config_dir):
    with initialize_config_dir(str(config_dir), version_base="1.3"):
        assert configure(*NAMED).judges == ("smollm2_135m",)
        assert hydra_compose("config").belongs_to == "another program"


@pytest.mark.parametrize(
    ("entry", "name", "path", "url"),
    [
        ("gpt-4.1", "gpt_4_1", "gpt-4.1", None),
        ("org/Big-8B@http://localhost:8000/v1", "big_8b", "org/Big-8B", "http://localhost:8000/v1"),
        ("m@20240620", "m_20240620", "m@20240620", None),
        ("@cf/org/m", "m", "@cf/org/m", None),
        ("m@2025@https://me:pw@host/v1", "m_2025", "m@2025", "https://me:pw@host/v1"),
    ],
)
def test_api_names_a_served_model(entry, name, path, url):
    model = configure(f"api={entry}", "engine=vllm").model[name]
    assert (model.path, model.base_url, model.engine) == (path, url, "openai")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["api=m@http://a/v1,m@http://b/v1"], "would both be named 'm'"),
        (["hf=org/m", "api=org/m"], "would both be named 'm'"),
        (["api=m", "model.m.price.input=1"], "give both input and output"),
        (["api=m", "model.m.price.inptu=1"], "Did you mean 'input'"),
        (["api=m", "model.m.price=cheap"], "model.m.price.input=cheap"),
    ],
)
def test_a_mistake_about_a_served_model_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        configure(*arguments)
