"""This module finds the verdicts that a reply states with no brackets, as in "Score: 4/5".

Such words are common in a judge's reasons, and in the response that it quotes. So every statement
is returned, and the reply has a verdict only if they all agree.
"""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import dropwhile
from typing import NamedTuple

from evalcluster.formats.labels import YES_OR_NO, normalize_label, parse_score
from evalcluster.formats.parsing import (
    REPORTING_VERB,
    Mark,
    mask_matches,
    narrowed,
    whole_reply_label,
    without_emphasis,
)
from evalcluster.formats.stance import is_retracted
from evalcluster.task import Question

_START = (
    r"(?:^[ \t#_]{0,12}(?:- {1,4})?|(?<=[.!?\u3002]) {1,4}|(?<=\u3002))"
    r"(?:(?:so|thus|therefore|hence|in summary|in conclusion|based on \w{1,9}"
    r"|overall(?=,| I | my | the )),? {1,3})?"
)
_FINAL = r"(?P<final>(?:final|overall|total) )?"
_KEYS: dict[Question, str] = {
    "rate": "score|rating(?: for this \\w{1,12})?|grade|评分|得分|評価|점수",
    "check": "verdict|grade|judge?ment|decision|(?P<loose>answer|result)",
    "compare": "verdict|judge?ment|decision|winner|better response",
}
# "The score is 3" may be about a match, so a score needs a word that makes it the judge's.
_IS = r"(?:(?<!score)|(?<=my score)|(?<=my final score)|(?<=overall score)) is:?[ \t]"
_GIVES = (
    r"|I(?: would| will|'d|'ll)? (?:give|rate|score|award) "
    r"(?:(?:the|this) (?:assistant's )?(?:response|answer|reply|output|summary)|it|this) "
    r"(?:as )?(?:an? )?(?:(?:score|rating) of )?"
)
_OPENINGS = {
    question: re.compile(
        rf"{_START}(?:(?:my |the )?{_FINAL}(?:{keys})"
        rf"(?:[ _]{{0,4}}[:=]|{_IS}|(?P<heading>[ _]{{0,4}}\n))"
        rf"{_GIVES if question == 'rate' else ''})[\s_]{{0,12}}"
        rf"|(?<![\w'\"])<(?P<tag>(?:final_)?(?:{keys.replace('?P<loose>', '?:')}))>\s{{0,12}}",
        re.IGNORECASE | re.MULTILINE,
    )
    for question, keys in _KEYS.items()
}
_END_OF_VALUE = re.compile(
    r"</|[.!;](?!\S)|\u3002|,\s|\s[-\u2013\u2014]\s|\u2014|\s\((?!out of)|\s(?:because|since)\b|$"
)
_END_OF_SENTENCE = re.compile(r"[.!](?!\S)|\u3002|</|$")
_HEDGE = re.compile(
    r"^\W*(?:if|or|unless|but|though|although|however|and no)\b"
    r"|\b(?:otherwise|wait|on second thought|correction:|actually,|rather,)",
    re.IGNORECASE,
)
_SHORT_LINE = re.compile(r"^[ \t#_]{0,12}(\S[^\n]{0,38}?)[ \t\r_]{0,12}$", re.MULTILINE)
_FIRST_WORD = re.compile(
    r"\s{0,12}((?i:yes|no)(?= {0,2}[,.!;]| {1,3}-)|\w{1,12}(?= {0,2}[.!]| {1,3}-))"
)
_QUOTATION = re.compile(r'"[^"\n]{0,2000}"|\u201c[^\u201c\u201d\n]{0,2000}\u201d')
_LONG_QUOTATION = re.compile(
    r'```.*?```|"[^"]*"|\u201c[^\u201c\u201d]*\u201d'
    rf"|(?:{REPORTING_VERB}|\b(?:response|output|rubric)(?: is| was| reads)?)[ *]{{0,3}}:"
    r"[ \t*]{0,9}\n\s{0,9}[^\n]*",
    re.DOTALL | re.IGNORECASE,
)
# After a colon or an unfinished sentence, a line is a part of the reasons.
_INTRODUCTION = re.compile(r"(?:[:=]\s{0,12}|\w[ \t\r]{0,4}\n[ \t]{0,9})\Z")
_LONGEST_LINE = 400
_REFUSAL = re.compile(
    r"\b(?:cannot|can['\u2019]t|can not|unable to|not able to|won['\u2019]t|will not|refuse to"
    r"|(?:impossible|not possible|information|nothing|no response) to) (?:\w{1,12}ly )?(?:be )?"
    r"(?:evaluat|assess|judg|grad|rate|scor)",
    re.IGNORECASE,
)
# After these words, an opening yes or no answers something other than the judge's question.
_ASIDE = re.compile(
    r"(?i:\b(?:but|however|sorry|let me|let's|please|thanks?|unclear|not enough|insufficient)\b)"
    r"|\bI\b(?! (?:think|believe|agree)\b)"
)
_REMARK = re.compile(
    r"\b(?:response|answer|student|assistant|model|solution|they|it) (?:is|are|was|got it)"
    r"(?P<not> not|n't)? (?:\w{1,12}ly |therefore |also )?"
    r"(?:(?P<good>correct|right)|wrong|incorrect|mistaken)\b",
    re.IGNORECASE,
)


class _Statement(NamedTuple):
    """A statement is a place where a reply seems to give its verdict."""

    mark: Mark
    #: A statement that may not be the judge's verdict can only contradict the others.
    is_sure: bool
    is_final: bool = False
    #: This flag marks a statement whose key, such as "Verdict:", can only be the judge's own.
    is_keyed: bool = False


def stated_labels(
    reply: str, question: Question, offered: Collection[str], is_label: Callable[[str], bool]
) -> list[Mark]:
    """Return the labels that a reply states as its verdict, all of which must agree.

    `offered` holds the labels that the prompt asks for, and `is_label` says whether a text can be
    read as a verdict. A "final" or "overall" statement replaces those before it, and so does any
    readable statement if those before it are unreadable.
    """
    reply = narrowed(reply)
    text = without_emphasis(reply)
    if (whole := whole_reply_label(text)) and is_label(whole.label):
        return [whole]
    is_one_block = reply.lstrip().startswith("```") and reply.rstrip().endswith("```")
    if is_one_block and reply.count("```") == 2:
        reply = text
    unquoted = mask_matches(_LONG_QUOTATION, reply)
    text = _QUOTATION.sub(lambda q: "~" * len(q[0]) if " " in q[0] else q[0], text)
    if _REFUSAL.search(text):
        return []
    found = list(_keyed(text, unquoted, question, offered, is_label))
    if question != "compare":  # There, a label by itself is usually a heading.
        alone = _by_themselves(text, unquoted, question, offered, is_label)
        found += [one for one in alone if one.is_sure] if found else alone
    found.sort(key=lambda one: one.mark.position or 0)
    first_final = next((n for n, one in enumerate(found) if one.is_final and one.is_sure), 0)
    found = list(dropwhile(lambda one: not is_label(one.mark.label), found[first_final:]))
    if not any(one.is_sure for one in found):
        return []
    marks = [one.mark for one in found]
    if question == "check" and not any(one.is_keyed for one in found):
        # A mere "Yes" may answer the task itself, so a remark on the response can contradict it.
        answers = all(normalize_label(mark.label) in YES_OR_NO for mark in marks)
        remarks = _REMARK.finditer(text) if answers else ()
        return [
            Mark("pass" if bool(x["good"]) != bool(x["not"]) else "fail") for x in remarks
        ] + marks
    return marks


def is_overruled(rest: str, others: Collection[str]) -> bool:
    """Return whether a reply, from its verdict on, takes that back or has a label such as FAIL."""
    rest = mask_matches(_LONG_QUOTATION, rest)
    capitals = re.findall(r"(?<![\w\[])[A-Z]{4,20}\b", rest)
    return is_retracted(rest) or any(word in others for word in capitals)


def _keyed(
    text: str,
    unquoted: str,
    question: Question,
    offered: Collection[str],
    is_label: Callable[[str], bool],
) -> Iterator[_Statement]:
    """Yield the statements that a key introduces, such as "Rating:", "<score>" or "I give it"."""
    for opening in _OPENINGS[question].finditer(text):
        start = opening.end()
        line = text[start : start + _LONGEST_LINE].partition("\n")[0]
        end = _found(_END_OF_VALUE, line)
        value = line[:end].rstrip(" \t\r_")
        if value[:1] + value[-1:] in ("[]", '""', "''", "()"):
            value, start = value[1:-1], start + 1
        # Under a heading, "1. It is clear" begins a list.
        is_list = "\n" in opening[0] and question == "rate" and re.match(r"\. +\S", line[end:])
        if is_list or _is_qualified(line[end:], question, offered):
            value = ""
        is_loose = opening.groupdict().get("loose")
        if is_label(value) or not (opening["heading"] or is_loose):
            is_sure = unquoted[opening.start() + len(opening[0].rstrip()) - 1] != "~"
            name = normalize_label(value)
            if is_loose and name in YES_OR_NO and name not in map(normalize_label, offered):
                # Among other text, "Answer: Yes" may well be the answer to the task itself.
                is_sure &= opening.start() < 9 and len(text) < start + len(value) + 4
            is_final = bool(opening["final"]) and not is_loose
            yield _Statement(Mark(value, start), is_sure, is_final, is_keyed=not is_loose)


def _by_themselves(
    text: str,
    unquoted: str,
    question: Question,
    offered: Collection[str],
    is_label: Callable[[str], bool],
) -> Iterator[_Statement]:
    """Yield the labels that fill a line, and a word such as "Yes," that opens the reply.

    Only a label on the first or the last line can be the verdict.
    """
    first, last = len(text) - len(text.lstrip()), len(text.rstrip())
    for line in _SHORT_LINE.finditer(text):
        label, start = line[1], line.start(1)
        if is_label(label) or (question == "rate" and parse_score(label)):
            is_introduced = _INTRODUCTION.search(text, max(start - 20, 0), start)
            is_numbering = question == "rate" and label.endswith(".")
            at_an_end = line.start() <= first or (line.end() >= last and not is_introduced)
            yield _Statement(
                Mark(label, start), at_an_end and not is_numbering and unquoted[start] != "~"
            )
    if question == "check" and (word := _FIRST_WORD.match(text)) and is_label(word[1]):
        rest = text[word.end() : word.end() + _LONGEST_LINE].partition("\n")[0]
        if not (_is_qualified(rest, question, offered) or _ASIDE.search(rest)):
            yield _Statement(Mark(word[1], word.start(1)), is_sure=True)


def _is_qualified(rest: str, question: Question, offered: Collection[str]) -> bool:
    """Return whether the rest of a label's line hedges it, or its sentence has another label."""
    sentence = rest[: _found(_END_OF_SENTENCE, rest)]
    if _HEDGE.search(rest) or (question == "rate" and re.search(r"\d", sentence)):
        return True
    return any(word in offered for word in re.findall(r"\w+", sentence))


def _found(pattern: re.Pattern[str], line: str) -> int:
    """Return where a pattern that also matches the end of a line first matches."""
    return next(pattern.finditer(line)).start()
