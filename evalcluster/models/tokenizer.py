"""This module turns conversations into token ids, so that every local engine sees the same ids."""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from itertools import chain
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from jinja2 import TemplateError

from evalcluster.calls import RAW, Message
from evalcluster.config.model import ModelSettings
from evalcluster.errors import UsageError
from evalcluster.models.tokenizer_loading import load_tokenizer
from evalcluster.models.weights import fetch_tokenizer, read_config
from evalcluster.thinking import THINKING_DELIMITERS, without_thinking

Tokens = tuple[int, ...]

_DUMMY_CHAT = (Message("user", "?"),)
# Some templates write today's date, which would make one request a new prompt every day.
_TODAY = re.compile(r"""strftime_now\(\s*["']([^"']*)["']\s*\)""")
_FIXED_DATE = date(2025, 1, 1)
# At most this many characters before a verdict label can affect how it is split into tokens.
_LABEL_CONTEXT_CHARACTERS = 64


class ClassifierInput(NamedTuple):
    """A classifier input is a prompt and its response, as the tokens that a reward model reads."""

    tokens: Tokens
    #: The second segment starts at this token, for an encoder that takes segment ids.
    second: int | None = None


@dataclass(frozen=True)
class VerdictLabelSpellings:
    """Verdict label spellings are the token sequences with which a model could write each label.

    Each sequence, called a path, continues the prompt. A label may have several, such as the tokens
    of "A" and of " A".
    """

    #: This many of the prompt's last tokens change when a label is appended. They are cut from the
    #: prompt, and every path begins with their text.
    overlap: int
    paths: tuple[Tokens, ...]
    #: Each path spells the verdict label that has this index.
    label_indices: tuple[int, ...]

    def merge(self, probabilities: Sequence[float]) -> tuple[float, ...]:
        """Return each verdict label's probability, summed over the token sequences that spell it.

        `probabilities` has one value for each sequence in `self.paths`.
        """
        own = dict(zip(self.paths, probabilities, strict=True))
        # The token "1" also begins "10", whose probability does not belong to the label 1.
        for path in sorted(own, key=len, reverse=True):
            for length in range(1, len(path)):
                if path[:length] in own:
                    own[path[:length]] -= own[path]
        merged = [0.0] * (max(self.label_indices) + 1)
        for path, index in zip(self.paths, self.label_indices, strict=True):
            merged[index] += max(own[path], 0.0)
        return tuple(merged)


class ChatTokenizer:
    """A chat tokenizer applies a model's chat template, and encodes and decodes its tokens.

    A control token, such as `<|im_end|>`, that appears inside a message is encoded as plain text,
    so that the data cannot end a turn or start another.
    """

    def __init__(self, model: ModelSettings) -> None:
        folder = fetch_tokenizer(model)
        config = read_config(model, folder)
        self._tokenizer = load_tokenizer(model, folder, config)
        template = self._tokenizer.chat_template and self._tokenizer.get_chat_template()
        self._template = _TODAY.sub(lambda m: repr(_FIXED_DATE.strftime(m[1])), template or "")
        self._thinking = model.thinking
        self._split_marker = uuid.uuid4().hex
        self._control_token = self._control_token_pattern()
        self._spellings_after = lru_cache(1024)(self._spellings)
        added = self._tokenizer.num_special_tokens_to_add
        self._separates_pairs = added(pair=True) > added(pair=False)
        self._pad = config.get("pad_token_id")
        self._anchor = self._tokens("a")
        bos = self._tokenizer.bos_token_id
        self._bos = (bos,) if self._tokenizer.encode("?")[:1] == [bos] else ()

        stops = {self._tokenizer.eos_token_id, *_declared_stop_tokens(folder)}
        self.stop_tokens: list[int] = sorted(token for token in stops if token is not None)

        chat = self._render(_DUMMY_CHAT).rstrip() if self._template else ""
        self._opened_block = next(
            (start for start in THINKING_DELIMITERS if chat.endswith(start)), ""
        )
        # gpt-oss opens its thinking block itself, and has no switch to turn thinking off.
        always_thinks = self._opened_block or "<|channel|>analysis" in self._template
        if always_thinks and not model.thinking and not model.classifies:
            raise UsageError(
                f"Model {model.name} always thinks before it answers, so its first token is no "
                f"verdict. Set model.{model.name}.thinking=true to let it finish."
            )

    def encode(self, messages: Sequence[Message], prefill: str = "") -> Tokens:
        """Return the token ids that prompt the model to reply to `messages`.

        They end with `prefill`, the start of the reply, which the model then continues.
        """
        opening, text = self._prompt(messages, prefill)
        return opening + self._tokens(text)

    def encode_for_training(self, messages: Sequence[Message], reply: str) -> tuple[Tokens, Tokens]:
        """Return the prompt's tokens, and the reply's tokens with the token that ends the turn.

        A token that spans the end of the prompt and the start of the reply belongs to the reply.
        """
        whole = self.encode(messages, reply)
        shared = len(commonprefix([self.encode(messages), whole]))  # noqa: RUF071 (tokens)
        return whole[:shared], whole[shared:] + self._end_of_turn

    @cached_property
    def _end_of_turn(self) -> Tokens:
        """Return the stop token with which the chat template ends the model's turn."""
        finished = (*_DUMMY_CHAT, Message("assistant", "!"))
        text = self._render(finished, next_turn=False).rpartition("!")[2] if self._template else ""
        ends = [token for token in self._tokens(text) if token in self.stop_tokens]
        return tuple([*ends, *self.stop_tokens][:1])

    def encode_with_offsets(
        self, messages: Sequence[Message], prefill: str
    ) -> tuple[Tokens, list[tuple[int, int]]]:
        """Return a prompt's tokens, as `encode` does, and each token's start and end in characters.

        Offset 0 is the first character of the last message's text. Tokens that come before that
        text, such as those of the system message, have negative offsets.
        """
        opening, text = self._prompt(messages, prefill)
        pieces, content = text.split(self._split_marker), messages[-1].content
        # A template may trim a message, but must otherwise keep it.
        at = content.index(content.strip()) - "".join(pieces).rindex(content.strip())
        encoded = self._tokenizer(pieces, add_special_tokens=False, return_offsets_mapping=True)
        places = [(at, at)] * len(opening)
        for piece, offsets in zip(pieces, encoded["offset_mapping"], strict=True):
            places += [(at + start, at + end) for start, end in offsets]
            at += len(piece)
        return opening + tuple(chain.from_iterable(encoded["input_ids"])), places

    def _prompt(self, messages: Sequence[Message], prefill: str) -> tuple[Tokens, str]:
        """Return a prompt as two parts: the tokens to put before its text, and the text.

        The first part is the BOS token, if the model takes one and no chat template is applied.
        Otherwise it is empty. The text ends with `prefill`, the start of the model's reply.
        """
        safe = self._escaped(messages)
        # A judge may quote a control token in its reasons, so the prefill is escaped too. The
        # control tokens around its thinking are real.
        spoken = without_thinking(prefill)
        prefill = prefill.removesuffix(spoken) + self._escape_control_tokens(spoken)
        if messages[0].role == RAW:
            return self._bos, safe[0].content + prefill
        if not self._template:
            return self._bos, "\n\n".join(m.content for m in safe) + f"\n{prefill}"
        # A chat template writes its own BOS, if the model takes one.
        return (), self._render(safe) + prefill.removeprefix(self._opened_block)

    def encode_for_classifier(self, messages: Sequence[Message]) -> ClassifierInput:
        """Return a finished conversation as a classifier's or a reward model's input.

        The chat template is used if there is one. Otherwise the prompt and the response are encoded
        as two segments if the tokenizer supports text pairs, as BERT's does with [SEP]. Failing
        that, they are joined by a blank line.
        """
        *earlier, response = texts = [message.content for message in messages]
        segments: list[int] = []
        if self._template:
            tokens = self._tokens(self._render(self._escaped(messages), next_turn=False))
        elif self._separates_pairs:
            # The texts are passed in lists, since an empty second text by itself counts as no text.
            pair = self._tokenizer(["\n\n".join(earlier)], [response], split_special_tokens=True)
            tokens, [segments] = pair["input_ids"][0], pair.get("token_type_ids", [[]])
        else:
            tokens = self._tokenizer.encode("\n\n".join(texts), split_special_tokens=True)
        # Transformers skips final pad tokens, so that is how reward models were trained.
        while len(tokens) > 1 and tokens[-1] == self._pad:
            tokens = tokens[:-1]
        return ClassifierInput(tuple(tokens), segments.index(1) if 1 in segments else None)

    def decode(self, tokens: Sequence[int], messages: Sequence[Message] = _DUMMY_CHAT) -> str:
        """Return the text of a reply's tokens.

        Some chat templates end the prompt with a tag that opens the model's thinking, such as
        `<think>`. That tag is put back at the start of the text, so that the thinking block is
        whole.
        """
        # Another token is decoded first, or else sentencepiece would drop a space at the start.
        text: str = self._tokenizer.decode(
            [*self._anchor, *tokens], clean_up_tokenization_spaces=False
        ).removeprefix("a")
        return text if messages[0].role == RAW else self._opened_block + text

    def spellings(
        self, messages: Sequence[Message], prefill: str, labels: tuple[str, ...]
    ) -> VerdictLabelSpellings:
        """Return the token sequences with which the model could write each verdict label next.

        `prefill` is the start of the model's reply to `messages`. Each label is spelled both with
        and without a leading space.
        """
        role, text = messages[0]
        chat = (Message(RAW, text[-_LABEL_CONTEXT_CHARACTERS:]),) if role == RAW else _DUMMY_CHAT
        return self._spellings_after(chat, prefill[-_LABEL_CONTEXT_CHARACTERS:], labels)

    def _spellings(
        self, chat: tuple[Message, ...], prefill: str, labels: tuple[str, ...]
    ) -> VerdictLabelSpellings:
        prompt = self.encode(chat, prefill)
        label_indices = {
            self.encode(chat, prefill + space + label): position
            for position, label in enumerate(labels)
            for space in ("", " ")
        }
        shared = len(commonprefix([prompt, *label_indices]))  # noqa: RUF071 (tokens, not paths)
        paths = tuple(tokens[shared:] for tokens in label_indices)
        return VerdictLabelSpellings(len(prompt) - shared, paths, tuple(label_indices.values()))

    def refuses_system_messages(self) -> bool:
        """Return whether the chat template raises an error on a system message."""
        try:
            if self._template:
                self._apply_template((Message("system", "?"), *_DUMMY_CHAT), next_turn=False)
        except TemplateError:
            return True
        return False

    def _escaped(self, messages: Sequence[Message]) -> list[Message]:
        return [Message(role, self._escape_control_tokens(text)) for role, text in messages]

    def _escape_control_tokens(self, text: str) -> str:
        """Return the text with a marker inside each control token, such as `<|im_end|>`.

        The marker is a random string, placed after the token's first character. Encoding cuts the
        text at each marker and tokenizes the pieces separately, so that a control token in the data
        is read as plain text.
        """
        return self._control_token.sub(lambda m: m[0][0] + self._split_marker + m[0][1:], text)

    def _tokens(self, text: str) -> Tokens:
        encoded = self._tokenizer(text.split(self._split_marker), add_special_tokens=False)[
            "input_ids"
        ]
        return tuple(token for piece in encoded for token in piece)

    def _render(self, messages: Sequence[Message], next_turn: bool = True) -> str:
        try:
            return self._apply_template(messages, next_turn)
        except TemplateError:
            if messages[0].role != "system":
                raise
            # Some templates have no system role, and their makers advise joining the messages.
            system, first, *rest = messages
            joined = Message("user", f"{system.content}\n\n{first.content}")
            return self._render([joined, *rest], next_turn)

    def _apply_template(self, messages: Sequence[Message], next_turn: bool) -> str:
        # A finished exchange is rendered as its model card would, with the template's defaults.
        switch = {"enable_thinking": self._thinking} if next_turn else {}
        rendered: str = self._tokenizer.apply_chat_template(
            [message._asdict() for message in messages],
            add_generation_prompt=next_turn,
            tokenize=False,
            chat_template=self._template,
            **switch,
        )
        return rendered

    def _control_token_pattern(self) -> re.Pattern[str]:
        """Return a regular expression that matches the text of any control token.

        Control tokens are the tokenizer's special tokens, and those of its other added tokens that
        appear in the chat template.
        """
        tokens = [
            re.escape(token.content)
            for token in self._tokenizer.added_tokens_decoder.values()
            if len(token.content.strip()) > 1 and (token.special or token.content in self._template)
        ]
        return re.compile("|".join(tokens) or "(?!)")


def _declared_stop_tokens(folder: Path) -> list[int | None]:
    file = folder / "generation_config.json"
    config = json.loads((file if file.exists() else folder / "config.json").read_bytes())
    declared = config.get("eos_token_id")
    return declared if isinstance(declared, list) else [declared]
