"""This module fine-tunes one model with the Transformers Trainer.

In data-parallel training, every process runs this code.
"""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, get_peft_model
from torch.nn import functional
from transformers import Trainer, TrainerCallback, TrainingArguments

from evalcluster.engines.hf.networks import (
    NetworkInputs,
    classifier_inputs,
    left_padded,
    load_network,
    positions_of,
)
from evalcluster.errors import ModelError
from evalcluster.models.resolve import needed_args
from evalcluster.models.tokenizer import ClassifierInput
from evalcluster.models.tokenizer_loading import load_tokenizer
from evalcluster.models.weights import fetch_tokenizer, read_config
from evalcluster.training.folder import (
    FileContents,
    TrainEvent,
    TrainingCheckpointEvent,
    TrainingFinishedEvent,
    TrainingStepEvent,
    files_in,
    unpack,
)
from evalcluster.training.job import TokenizedExample, TrainingJob

_WARMUP_SHARE = 0.05
# A forward pass on a GPU has at most this many tokens. A CPU takes one example at a time, since
# there padding costs more than batching saves.
_MOST_TOKENS = 8192
_NO_LOSS = -100


def fit(
    job: TrainingJob,
    processes: int,
    start: FileContents,
    scratch: Path,
    post: Callable[[TrainEvent], None],
) -> None:
    """Train the job's model, resuming from the checkpoint `start` if that has any files.

    Each of the `processes` data-parallel processes calls this function. Only the process of rank 0
    calls `post`, to report each step's loss, each checkpoint and the finished model.
    """
    transformers.set_seed(job.seed)
    network = _network(job)
    trainer = _JudgeTrainer(
        model=network,
        args=_arguments(job, processes, scratch, network.config),
        train_dataset=job.examples,
        data_collator=lambda examples: _batch(network.config, examples, bool(job.classes)),
        callbacks=[_TrainingEventCallback(post, job.checkpoint_seconds)],
    )
    trainer.train(resume_from_checkpoint=str(unpack(start, scratch / "start")) if start else None)
    if trainer.is_world_process_zero():
        _save(network, job, scratch / "model")
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        post(TrainingFinishedEvent(files_in(scratch / "model"), tuple(losses)))


def _network(job: TrainingJob) -> Any:
    """Load the model to train, and add a new LoRA adapter unless every weight is to be trained."""
    model = job.model
    needed = needed_args(read_config(model, fetch_tokenizer(model)), "transformers", 0)
    attention = (needed | model.engine_args).get("attn_implementation")
    device = f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else "cpu"
    network = load_network(model, device, attention, job.classes)
    if job.rank is None:
        return network
    task = "SEQ_CLS" if job.classes else "CAUSAL_LM"
    lora = LoraConfig(
        task_type=task, r=job.rank, lora_alpha=2 * job.rank, target_modules="all-linear"
    )
    adapted = get_peft_model(network, lora)
    lora.base_model_name_or_path, lora.revision = model.path, model.revision
    # PEFT lists every name that a head may have, and vLLM refuses those that it does not know.
    lora.modules_to_save = [n for n in lora.modules_to_save or () if hasattr(network, n)] or None
    for weight in (weight for weight in adapted.parameters() if weight.requires_grad):
        weight.data = weight.data.float()  # In half precision, small steps would be lost.
    return adapted


def _arguments(job: TrainingJob, processes: int, scratch: Path, config: Any) -> TrainingArguments:
    """Return the Trainer's arguments for one of `processes` data-parallel processes.

    The job's batch is divided among the processes, so an optimizer step has the same examples
    however many processes there are.
    """
    on_gpu, share = torch.cuda.is_available(), job.batch_size // processes
    room = _MOST_TOKENS // max(len(example.tokens) for example in job.examples) if on_gpu else 1
    at_once = max(n for n in range(1, share + 1) if share % n == 0 and n <= max(room, 1))
    return TrainingArguments(
        output_dir=str(scratch),
        max_steps=job.steps,
        per_device_train_batch_size=at_once,
        gradient_accumulation_steps=share // at_once,
        train_sampling_strategy="sequential",
        learning_rate=job.learning_rate,
        warmup_steps=math.floor(_WARMUP_SHARE * job.steps),
        seed=job.seed,
        use_cpu=not on_gpu,
        bf16=job.model.dtype == "bfloat16",
        fp16=job.model.dtype == "float16",
        gradient_checkpointing=on_gpu and job.rank is not None,
        # A multimodal model's image layers are never used.
        ddp_find_unused_parameters=config.get_text_config() is not config,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",
        remove_unused_columns=False,
        disable_tqdm=True,
        report_to="none",
    )


def _batch(config: Any, examples: Sequence[TokenizedExample], classifies: bool) -> NetworkInputs:
    """Pad examples into the network's inputs, together with their target classes or replies."""
    rows = [tuple(example.tokens.tolist()) for example in examples]
    targets = torch.tensor([example.target for example in examples])
    if classifies:
        exchanges = [ClassifierInput(row, e.second) for row, e in zip(rows, examples, strict=True)]
        return classifier_inputs(config, exchanges) | {"classes": targets}
    tokens, mask = left_padded(rows)
    longest = int(targets.max())
    in_reply = torch.arange(longest, 0, -1) <= targets[:, None]
    return {
        "input_ids": tokens[:, :-1],
        "attention_mask": mask[:, :-1],
        "position_ids": positions_of(mask[:, :-1]),
        "replies": tokens[:, -longest:].where(in_reply, _NO_LOSS),
    }


class _JudgeTrainer(Trainer):
    """This trainer computes a cross-entropy loss on reply tokens, or on a classifier's classes.

    A prompt's own tokens add nothing to the loss.
    """

    def compute_loss(self, model: Any, inputs: NetworkInputs, *_: Any, **__: Any) -> torch.Tensor:
        """Return the batch's loss, as a mean over examples rather than over tokens.

        A long reply thus weighs no more than a short verdict.
        """
        if (classes := inputs.pop("classes", None)) is not None:
            return functional.cross_entropy(model(**inputs).logits.float(), classes)
        replies = inputs.pop("replies")
        logits = model(**inputs, logits_to_keep=replies.shape[1], use_cache=False).logits
        losses = functional.cross_entropy(
            logits[:, -replies.shape[1] :].float().transpose(1, 2), replies, reduction="none"
        )
        return (losses.sum(dim=1) / (replies != _NO_LOSS).sum(dim=1)).mean()


class _TrainingEventCallback(TrainerCallback):
    """This callback reports training's progress by passing events to the function `post`.

    It reports the loss after each step, and a checkpoint's files every `interval` seconds.
    """

    def __init__(self, post: Callable[[TrainEvent], None], interval: float) -> None:
        self._post, self._interval = post, interval
        self._saved = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **more: Any) -> None:
        due = [time.monotonic() - self._saved >= self._interval]
        if torch.distributed.is_initialized():  # Every process must save at the same step.
            torch.distributed.broadcast_object_list(due)
        control.should_save = due[0] and state.global_step < state.max_steps

    def on_log(self, args: Any, state: Any, control: Any, **more: Any) -> None:
        if (loss := more["logs"].get("loss")) is None:
            return
        if not math.isfinite(loss):
            raise ModelError(
                f"The training loss is {loss} at step {state.global_step}. "
                "Lower the learning rate, or use a wider dtype."
            )
        if state.is_world_process_zero:
            self._post(TrainingStepEvent(state.global_step, loss))

    def on_save(self, args: Any, state: Any, control: Any, **more: Any) -> None:
        folder = Path(args.output_dir, f"checkpoint-{state.global_step}")
        if state.is_world_process_zero:
            self._post(TrainingCheckpointEvent(files_in(folder), state.global_step))
        shutil.rmtree(folder, ignore_errors=True)
        self._saved = time.monotonic()


def _save(network: Any, job: TrainingJob, folder: Path) -> None:
    network.save_pretrained(folder)
    (folder / "README.md").unlink(missing_ok=True)  # PEFT writes a blank model card.
    if job.rank is None:
        source = fetch_tokenizer(job.model)
        tokenizer = load_tokenizer(job.model, source, read_config(job.model, source))
        tokenizer.save_pretrained(folder)
