"""These tests run each shipped config, in its format, on a tiny checkpoint of its family.

Both engines are held to one reference, which is Transformers' own chat rendering and plain forward
pass on a CPU. The engines use a GPU if there is one.
"""

import asyncio
import dataclasses
import json
import math

import pytest
import torch
import transformers
from sentencepiece import SentencePieceProcessor

from evalcluster.calls import RAW, Choose, Classify, Generate, Message
from evalcluster.engines.base import engine_class
from evalcluster.engines.hf.packed.network import PackedBatchRunner
from evalcluster.formats.ballot import Case
from evalcluster.formats.registry import format_of
from evalcluster.models.resolve import loads_checkpoint, resolve_model
from evalcluster.models.tokenizer import ChatTokenizer
from tests.engines.families import FAMILIES, NEEDS_TORCHVISION, Family, save_checkpoint
from tests.support import ROOT, configure, local_model

QUESTION, ANSWERS = "What is the capital of France?", ("It is Paris.", "Lyon, 리옹, I think.")
BUDGET = 4
#: In float32, a log probability or a reward may be this far from the reference.
TOLERANCE = 1e-3
#: vLLM's kernels for Qwen3.5's linear attention take only half precision, which rounds more.
IN_BFLOAT16_ON_VLLM = ("qwen3_5_9b", "qwen3_8_27b")
TOLERANCE_IN_BFLOAT16 = 0.25
THINKERS = ("gemma_4_12b", "qwen3_5_9b", "qwen3_8_27b")


@pytest.fixture(scope="module")
def shipped():
    names = sorted(file.stem for file in (ROOT / "conf" / "model").glob("*.yaml"))
    return configure(f"model={','.join(names)}").model


def tiny_copy(model, folder, **settings):
    """Return a shipped model's settings, with a tiny checkpoint in place of its own."""
    save_checkpoint(FAMILIES[model.name], folder)
    changes = {"path": str(folder), "dtype": "float32", "max_length": model.max_length or 2048}
    changed = dataclasses.replace(model, **changes | settings)
    return resolve_model(changed, has_gpus=lambda: False, has_vllm=False)


def requests_of(model):
    """Return requests for each task that the model's format has, as its judge would make them."""
    if model.classifies:
        question = Message("user", QUESTION)
        plain = [Classify((question, Message("assistant", answer))) for answer in ANSWERS]
        return [*plain, Classify((Message("system", "Be brief."), *plain[0].messages))]
    ballots = []
    if model.native_scheme != "pointwise":
        cases = (Case(prompt=QUESTION, responses=order) for order in (ANSWERS, ANSWERS[::-1]))
        ballots += map(format_of(model).compare, cases)
    if model.native_scheme != "pairwise":
        case = Case(prompt=QUESTION, responses=ANSWERS[:1], reference="Paris")
        ballots.append(format_of(model).rate(case))
    choices = [Choose(ballot.messages, tuple(ballot.labels), ballot.lead) for ballot in ballots]
    return [*choices, Generate(ballots[0].messages, BUDGET)]


def run(model, requests):
    """Return the model's engine, its replies, and the tokens that it ran for each request."""
    prompts = []

    def recording(method):
        def record(prompt, *rest):
            prompts.append(getattr(prompt, "tokens", prompt))
            return method(prompt, *rest)

        return record

    async def all_at_once():
        engine = engine_class(model)(model)
        for name in ("complete", "log_probabilities", "logits"):
            setattr(engine, name, recording(getattr(engine, name)))
        try:
            return engine, await asyncio.gather(*map(engine.reply, requests)), prompts
        finally:
            engine.close()

    return asyncio.run(all_at_once())


class Reference:
    """The reference runs a checkpoint as its model card would, with none of evalcluster's code."""

    def __init__(self, folder):
        [architecture] = json.loads((folder / "config.json").read_text())["architectures"]
        self.network = getattr(transformers, architecture).from_pretrained(folder)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._folder = folder

    def tokens(self, request, reply="", thinking=False):
        if request.messages[0].role == RAW:
            pieces = SentencePieceProcessor(str(self._folder / "tokenizer.model"))
            return tuple(pieces.encode(request.messages[0].content + reply, add_bos=True))
        options = {"add_generation_prompt": True, "enable_thinking": thinking}
        text = self.tokenizer.apply_chat_template(
            [message._asdict() for message in request.messages],
            tokenize=False,
            **({} if isinstance(request, Classify) else options),
        )
        return tuple(self.tokenizer.encode(text + reply, add_special_tokens=False))

    @torch.inference_mode()
    def logits(self, tokens):
        return self.network(torch.tensor([tokens]), use_cache=False).logits[0]

    def label_probabilities(self, request, prompt):
        """Return the probability of each label after the prompt, with or without a space."""

        def probability(text):
            tokens = self.tokens(request, request.lead + text)
            assert tokens[: len(prompt)] == prompt
            logs = self.logits(tokens).log_softmax(dim=-1)
            return math.exp(
                logs[range(len(prompt) - 1, len(tokens) - 1), tokens[len(prompt) :]].sum()
            )

        found = {label: probability(label) + probability(f" {label}") for label in request.labels}
        if "10" in found:
            found["1"] -= found["10"]
        return list(found.values())

    def greedy(self, prompt):
        reply = ()
        while len(reply) < BUDGET:
            reply += (int(self.logits(prompt + reply)[-1].argmax()),)
        return reply


def hold_to_reference(model, folder):
    """Assert that the engine's prompts, probabilities, rewards and text are the reference's."""
    requests, reference, exact = requests_of(model), Reference(folder), model.dtype == "float32"
    engine, replies, prompts = run(model, requests)
    found, expected = [], []
    for request, reply, prompt in zip(requests, replies, prompts, strict=True):
        if isinstance(request, Choose):
            # A label may merge with the lead's last token, which is then cut from the prompt.
            whole = reference.tokens(request, request.lead)
            assert prompt in (whole, whole[:-1])
            found += map(math.log, reply.probabilities)
            expected += map(math.log, reference.label_probabilities(request, prompt))
            continue
        assert prompt == reference.tokens(request)
        if isinstance(request, Classify):
            found += reply.logits
            expected += reference.logits(prompt).tolist()
        elif exact:
            assert reply.text == engine.tokenizer.decode(reference.greedy(prompt), request.messages)
    error = max(abs(one - other) for one, other in zip(found, expected, strict=True))
    print(f"{model.name} on {model.engine} in {model.dtype} is {error:.1e} from the reference.")
    tolerance = TOLERANCE if exact else TOLERANCE_IN_BFLOAT16
    assert max(expected) - min(expected) > 5 * tolerance
    assert found == pytest.approx(expected, abs=tolerance)
    return engine


def test_every_shipped_checkpoint_has_a_family(shipped):
    assert {name for name, model in shipped.items() if loads_checkpoint(model)} == set(FAMILIES)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_shipped_config_runs_rightly_on_transformers(shipped, name, tmp_path):
    engine = hold_to_reference(tiny_copy(shipped[name], tmp_path), tmp_path)
    recurrent = "linear_attention" in FAMILIES[name].settings.get("layer_types", ())
    assert isinstance(engine._network, PackedBatchRunner) != recurrent


@pytest.mark.vllm
@pytest.mark.long
@pytest.mark.parametrize("name", FAMILIES)
def test_a_shipped_config_runs_rightly_on_vllm(shipped, name, tmp_path, monkeypatch):
    if FAMILIES[name].architecture.endswith("ForConditionalGeneration"):
        pytest.importorskip("torchvision", reason=NEEDS_TORCHVISION)
    monkeypatch.setenv("VLLM_CPU_KVCACHE_SPACE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    # With this setting, vLLM's CPU build runs its worker in the engine's process, as on one GPU.
    monkeypatch.setenv("VLLM_ENABLE_V1_MULTIPROCESSING", "0")
    model = tiny_copy(
        shipped[name],
        tmp_path,
        engine="vllm",
        dtype="bfloat16" if name in IN_BFLOAT16_ON_VLLM else "float32",
        tensor_parallel=min(shipped[name].tensor_parallel, torch.cuda.device_count() or 2),
    )
    hold_to_reference(model, tmp_path)


@pytest.mark.parametrize("name", THINKERS)
def test_thinking_is_switched_in_the_real_template(shipped, name, tmp_path):
    off = tiny_copy(shipped[name], tmp_path)
    request, reference = requests_of(off)[-1], Reference(tmp_path)
    chat = ChatTokenizer(dataclasses.replace(off, thinking=True))
    prompt = chat.encode(request.messages)
    assert prompt == reference.tokens(request, thinking=True) != reference.tokens(request)

    # The verdict's probabilities are read after the reply, exactly as the model wrote it.
    thought = "<|channel>thought\nHm.<channel|>" if "gemma" in name else "Hm.\n</think>\n\n"
    written = tuple(reference.tokenizer.encode(f"{thought}[[", add_special_tokens=False))
    assert chat.encode(request.messages, chat.decode(written)) == prompt + written


def test_a_multimodal_writer_that_is_no_causal_model_is_loaded(tmp_path):
    mistral = {"model_type": "mistral", "sliding_window": None}
    family = Family("Mistral3ForConditionalGeneration", mistral, "mistral", "</s>", "<s>")
    model = local_model(save_checkpoint(family, tmp_path))
    with pytest.raises(ValueError, match="Unrecognized configuration class"):
        transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    hold_to_reference(model, tmp_path)
