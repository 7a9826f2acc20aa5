import json
import shutil

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from evalcluster import UsageError
from evalcluster.calls import Classify, Message
from evalcluster.engines.hf.engine import TransformersEngine
from evalcluster.models.tokenizer import ChatTokenizer
from tests.engines.test_transformers import BATCHINGS, ask
from tests.support import MINILM, local_model

QUESTION = "What is the capital of France?"
ANSWERS = [
    "Paris.",
    "",
    "The capital of France is Paris, on the Seine.",
    "Bananas. " * 9,
    "No " * 200,
]
OWN_CODE = """
from transformers import LlamaForSequenceClassification

class Shifted(LlamaForSequenceClassification):
    def forward(self, **inputs):
        output = super().forward(**inputs)
        output.logits = output.logits + 100
        return output
"""


def exchange(answer):
    return (Message("user", QUESTION), Message("assistant", answer))


REQUESTS = [Classify(exchange(answer)) for answer in ANSWERS]


def rewards_of(model, requests):
    return [reply.logits[0] for reply in ask(TransformersEngine(model), requests)]


def edited(source, folder, **config):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | config))
    return folder


@pytest.mark.parametrize("kind", ["ends in its pad token", "has no pad token", "encoder"])
@torch.inference_mode()
def test_in_a_batch_each_reward_is_what_the_model_gives_its_text_alone(
    kind, reward_folder, tmp_path
):
    path = MINILM if kind == "encoder" else reward_folder
    if kind == "has no pad token":
        path = edited(reward_folder, tmp_path, pad_token_id=None)
    tokenizer = AutoTokenizer.from_pretrained(path)
    network = AutoModelForSequenceClassification.from_pretrained(path, dtype=torch.float32)

    def as_its_card_would(answer):
        if kind == "encoder":
            return tokenizer([QUESTION], [answer], return_tensors="pt")
        turns = [message._asdict() for message in exchange(answer)]
        return tokenizer.apply_chat_template(turns, return_tensors="pt")

    expected = [network(**as_its_card_would(answer)).logits.item() for answer in ANSWERS]
    for batching in BATCHINGS.values():
        model = local_model(path, engine_args=batching)
        assert rewards_of(model, REQUESTS) == pytest.approx(expected, abs=1e-4)


def test_a_text_is_too_long_just_past_the_encoders_limit_and_control_tokens_stay_text():
    engine = TransformersEngine(local_model(MINILM))
    room = 512 - len(engine.tokenizer.encode_for_classifier(exchange("")).tokens)
    replies = ask(engine, [Classify(exchange("a " * (room + more))) for more in (-1, 0, 1)])
    assert [reply.status for reply in replies] == ["ok", "ok", "too_long"]
    *_, separator = tokens = engine.tokenizer.encode_for_classifier(exchange("a [SEP] b")).tokens
    assert tokens.count(separator) == 2


def test_a_models_own_code_runs_only_when_allowed(reward_folder, tmp_path):
    own = {"AutoModelForSequenceClassification": "own.Shifted"}
    folder = edited(reward_folder, tmp_path / "m", architectures=["Shifted"], auto_map=own)
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{OWN_CODE}")
    with pytest.raises(UsageError, match=r"model\.local\.trust_remote_code=true"):
        ChatTokenizer(local_model(folder))
    assert not (tmp_path / "ran").exists()

    [stock] = rewards_of(local_model(reward_folder), REQUESTS[:1])
    trusted = local_model(folder, trust_remote_code=True)
    assert rewards_of(trusted, REQUESTS[:1]) == pytest.approx([stock + 100])
