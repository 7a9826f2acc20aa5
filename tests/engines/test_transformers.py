import asyncio
import dataclasses
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from evalcluster.calls import Choose, Generate, Message
from evalcluster.engines.hf.batching import QueuedRequest, RequestBatcher
from evalcluster.engines.hf.engine import TransformersEngine
from evalcluster.errors import ModelError
from evalcluster.models.weights import fetch_weights
from tests.support import local_model

PROMPTS = ["Name a colour.", "What is the capital of France? Answer in one word.", "2 + 2 ="]

BATCHINGS = {"packed": {}, "padded": {"attn_implementation": "sdpa"}}


def ask(engine, requests):
    async def all_at_once():
        return await asyncio.gather(*map(engine.reply, requests))

    return asyncio.run(all_at_once())


def user(text):
    return (Message("user", text),)


@pytest.fixture(scope="module", params=BATCHINGS.values(), ids=BATCHINGS)
def engine(smol, request):
    return TransformersEngine(dataclasses.replace(smol, engine_args=request.param))


@pytest.fixture(scope="module")
def reference(smol):
    folder = fetch_weights(smol)
    network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return AutoTokenizer.from_pretrained(folder), network


def rendered(tokenizer, prompt):
    turn = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)


def test_batched_text_is_what_transformers_writes_for_each_prompt_alone(engine, reference):
    tokenizer, network = reference
    replies = ask(engine, [Generate(user(prompt), 12) for prompt in PROMPTS])
    for prompt, reply in zip(PROMPTS, replies, strict=True):
        tokens = tokenizer(rendered(tokenizer, prompt), return_tensors="pt")
        written = network.generate(**tokens, max_new_tokens=12, do_sample=False)[0]
        written = written[tokens["input_ids"].shape[1] :]
        assert reply.text == tokenizer.decode(written, skip_special_tokens=True)
        assert reply.status == ("ok" if written[-1] == tokenizer.eos_token_id else "cut_off")
    assert {reply.status for reply in replies} == {"ok", "cut_off"}


@torch.inference_mode()
def test_batched_probabilities_are_those_of_whole_labels_in_both_spellings(engine, reference):
    tokenizer, network = reference

    def probability(prompt, text):
        start = len(tokenizer.encode(rendered(tokenizer, prompt) + "Score:"))
        tokens = torch.tensor(tokenizer.encode(f"{rendered(tokenizer, prompt)}Score:{text}"))
        logs = network(tokens[None]).logits[0].log_softmax(dim=-1)
        return logs[range(start - 1, len(tokens) - 1), tokens[start:]].sum().exp().item()

    labels = ("1", "10", "Incorrect")
    replies = ask(engine, [Choose(user(prompt), labels, "Score:") for prompt in PROMPTS])
    for prompt, reply in zip(PROMPTS, replies, strict=True):
        one, ten, word = (probability(prompt, x) + probability(prompt, f" {x}") for x in labels)
        assert reply.probabilities == pytest.approx((one - ten, ten, word), rel=1e-3)


def test_a_prompt_is_too_long_exactly_when_its_reply_would_not_fit(tiny_folder):
    engine = TransformersEngine(local_model(tiny_folder, max_length=64))
    overhead = len(engine.tokenizer.encode(user("")))
    prompts = [user(" a" * (length - overhead)) for length in (63, 64, 65)]
    for replies in (
        ask(engine, [Choose(prompt, ("A", "B")) for prompt in prompts]),
        ask(engine, [Generate(prompt, max_tokens=1) for prompt in prompts]),
    ):
        assert [reply.prompt_tokens for reply in replies] == [63, 64, 65]
        assert [reply.status == "too_long" for reply in replies] == [False, True, True]


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(tiny_folder):
    engines = [
        TransformersEngine(local_model(tiny_folder, engine_args=a)) for a in BATCHINGS.values()
    ]
    requests = [Generate(user("Go on."), 6, temperature=1.0, seed=seed) for seed in range(4)]
    alone = [ask(engines[0], [request])[0].text for request in requests]
    assert [[reply.text for reply in ask(engine, requests)] for engine in engines] == [alone] * 2
    assert len(set(alone)) == 4


def test_samples_follow_the_models_distribution(smol):
    engine, prompt = TransformersEngine(smol), user("Pick one: A or B?")
    [choice] = ask(engine, [Choose(prompt, ("A", "B"))])
    draws = ask(engine, [Generate(prompt, 1, temperature=1.0, seed=seed) for seed in range(120)])
    share = sum(reply.text.strip() == "A" for reply in draws) / len(draws)
    assert 0.1 < choice.probabilities[0] < 0.9
    assert share == pytest.approx(choice.probabilities[0], abs=0.12)


@pytest.mark.parametrize("batching", BATCHINGS.values(), ids=BATCHINGS)
def test_a_checkpoints_sampling_defaults_are_not_used(tiny_folder, tmp_path, batching):
    shutil.copytree(tiny_folder, tmp_path, dirs_exist_ok=True)
    defaults = GenerationConfig(do_sample=True, repetition_penalty=0.01, eos_token_id=2)
    defaults.save_pretrained(tmp_path)
    plain, penalised = (
        ask(
            TransformersEngine(local_model(folder, engine_args=batching)),
            [Generate(user("Go on."), 8)],
        )
        for folder in (tiny_folder, tmp_path)
    )
    assert plain[0].text == penalised[0].text


def test_a_checkpoint_without_its_head_is_refused(tiny_folder, tmp_path):
    shutil.copytree(tiny_folder, tmp_path, dirs_exist_ok=True)
    AutoModel.from_pretrained(tiny_folder).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"lacks lm_head\.weight"):
        TransformersEngine(local_model(tmp_path, kind="generative"))


def test_batches_hold_prompts_of_like_length_and_a_bad_one_fails_alone():
    batches = []

    def run(jobs, setting):
        batches.append([len(job.prompt) for job in jobs])
        if any(job.seed for job in jobs):
            raise MemoryError
        return batches[-1]

    async def submit():
        batcher = RequestBatcher(ThreadPoolExecutor(1), batch_tokens=1000)
        jobs = [QueuedRequest((0,) * length, run, None) for length in (10, 400, 12, 390, 380, 11)]
        jobs[-1] = dataclasses.replace(jobs[-1], seed=1)
        return await asyncio.gather(*map(batcher.submit, jobs), return_exceptions=True)

    *fine, failed = asyncio.run(submit())
    assert [timed.value for timed in fine] == [10, 400, 12, 390, 380]
    assert isinstance(failed, MemoryError)
    assert batches == [[10, 11, 12], [10], [11], [12], [400, 390], [380]]


def test_weights_that_overflow_the_gpus_fail_with_a_cure(tiny_folder, monkeypatch):
    def overflow(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr("evalcluster.engines.hf.engine.load_network", overflow)
    with pytest.raises(ModelError, match=r"raise model\.local\.tensor_parallel"):
        TransformersEngine(local_model(tiny_folder))
