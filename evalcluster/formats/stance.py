"""This module tells from the English words around a verdict label whether the judge means it.

A judge may instead deny the label, imagine it, use it as a response's name, or take it back.
"""

import re


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


#: Only this many characters on either side of a label are taken for its sentence.
_REACH = 200

_THEREFORE = r"so|thus|therefore|hence"
_BREAK = _compile(rf"[.!?](?!\S)|(?<!:)\n|\u3002|\b(?:{_THEREFORE}|and I|but I)\b")
_KEY = r"(?:verdict|rating|score|grade|decision|judge?ment|choice|winner)"
_OPEN = r"""[\s"'\u201c(]{0,12}\Z"""

# These patterns match the end of the text before a label.
_DENIES = _compile(
    r"(?:\b(?:not|never|cannot|neither|nor|hardly|no (?:way|reason|longer|means)|nowhere|unable"
    r"|(?:short of|far from|rather than|too \w{1,12} (?:for|to))|(?:fails?|refuse|wrong) to"
    r"|reject|rule out|against|misses|worse|weaker|loser|(?:error|mistake)s? (?:is |are )?in"
    r")\b|n['\u2019]t\b)"
    r"(?:,[\w ]{1,30},)?(?:(?: {1,3}(?!and\b|but\b|because\b|which\b)[\w']{1,20}){0,7} {1,3}"
    r"(?:an?|as|to|be|is|it|this|for|of|with|say|choose|pick|give|award|deserves?|merits?|earns?)"
    rf"|(?: {{1,3}}\w{{1,20}}ly)?(?: {{1,3}}(?!correct|right|accurate)\w{{1,20}})?){_OPEN}"
    rf"|\b(?:than|over|beats|unlike|(?:(?:worse|weaker) \w{{1,9}}|loser)(?: is)?:){_OPEN}"
)
_IMAGINES = _compile(
    r"\b(?:if(?! I (?:had to|have to|must))|unless|otherwise|whether|suppose|assuming|almost|nearly"
    r"|tempt(?:ed|ing)|at first|initially|(?:could|might)(?![^,;]{0,200}[,;])"
    r"|would(?:n't| not)? have|to (?:earn|reach|get)"
    r"|(?:an?|only) (?:\w{1,12} ){0,3}(?:answer|response|solution|version|one)s? "
    r"(?:would|gets?|earns?|deserves?|scores?))\b"
    r"|\A\W{0,9}(?:had|were|with(?! th| all)|for an?|without|once)\b.{0,150}(?:\bwould|'d)\b"
)
_KEYED = (
    rf"(?:(?:^|[.!?:,;])[\W_]{{0,12}}|\b(?:my|the|final|overall|revised|to a) ){_KEY}"
    r"(?: is| would be| to| of)?[ _]{0,4}[:=]?"
)
_IS_KEYED = _compile(_KEYED + _OPEN)
_DECLARES = _compile(
    rf"(?:{_KEYED}|(?:^|[.!?] )[ \t#]{{0,9}}|\bfinal(?: answer)?(?: is)?:?"
    rf"|\b(?:{_THEREFORE}|well|no|actually|overall|rather)[,:]?(?: it is| it's)?"
    r"|\bI(?: would| will|'d|'ll)? (?:choose|pick|prefer|go with|give|rate|say)(?: \w{1,12}){0,5}:?"
    rf"|\bthe better (?:one|answer|response) is:?)(?: an?)?{_OPEN}"
)

# These patterns match the start of the text after a label.
_WINS = (
    r" {1,3}(?:wins|is (?:the |much |clearly |slightly ){0,2}"
    r"(?:better|best|correct|right|winner|superior|preferred|my|more (?:accurate|helpful))\b)"
    r"(?![^.\n]{0,100}\bbut\b)"
)
_CONDITION = _compile(
    r"""["'\u201d]? ?\?|[ ,(]{1,4}(?:only )?"""
    r"(?:if(?! we (?:weigh|consider))|unless|provided|assuming)\b"
)
_RESERVATION = _compile(r",? {1,3}(?:but|with|were|had|except|once)\b")
_SUBJECT = re.compile(
    rf"(?!{_WINS}| (?:as|points|stars)\b)"
    r"(?:'s|, however,| {1,3}(?:[a-z]{1,15}(?:s|ed)|had|did|got|would|could|cannot|only)\b)"
)
_ENDS = _compile(
    rf"""{_WINS}|["'\u201d)]? {{0,4}}(?:[.!,(/\r\u3002~-]|$|(?:because|since|as|out of)\b)"""
)

_RETRACTS = _compile(
    r"(?:^|[.!?,\]\u2014-])[ \t(_]{0,6}(?:(?:but|no|oh),? )?"
    r"(?:wait\b(?! for)|actually\b|hmm|oops|hold on|sorry|correction ?:|edit ?:|just kidding"
    r"|no, \d|(?:lower|rais|chang|revis)ing (?:it |this |that )?to)"
    r"|\b(?:up)?on (?:second thought|reflection|review|(?:closer|further) \w)"
    r"|\b(?:scratch|ignore|disregard) that|\bchanged? my (?:mind|verdict|score|rating)"
    r"|\b(?:I(?: will| would| must| should| now|'ll|'d|'m| am| have| need to)?|let me) "
    r"(?:chang|revis|lower|rais|retract|withdr|reconsider|[a-z]{2,4}grad|reduc|adjust|was wrong"
    r"|made a mistake|misread|take (?:that|it) back)"
    rf"|\b(?:revised|updated|corrected|adjusted|new) {_KEY}|\bmake (?:that|it) (?:an? )?\d"
)


def is_denied(reply: str, start: int) -> bool:
    """Return whether the label at `start` follows words such as "does not deserve a"."""
    return bool(_DENIES.search(_sentence_before(reply, start)))


def is_asserted(reply: str, start: int, end: int) -> bool:
    """Return whether a label is neither denied, nor imagined, nor the subject of a remark."""
    before = _sentence_before(reply, start)
    if is_denied(reply, start) or _IMAGINES.search(before) or _CONDITION.match(reply, end):
        return False
    if re.search(r"(?<!I )\bwould\b", before) and _RESERVATION.match(reply, end):
        return False
    return bool(_IS_KEYED.search(before)) or not _SUBJECT.match(reply, end)


def is_declared(reply: str, start: int, end: int) -> bool:
    """Return whether a label is plainly given as the verdict, and so replaces any earlier one."""
    reach = max(start - _REACH, 0), start
    is_concluded = _DECLARES.search(reply, *reach) and _ENDS.match(reply, end)
    return bool(is_concluded or _IS_KEYED.search(reply, *reach))


def is_retracted(rest: str) -> bool:
    """Return whether the text after a verdict takes it back, as "Wait, I was wrong" does."""
    return bool(_RETRACTS.search(rest))


def _sentence_before(reply: str, start: int) -> str:
    return _BREAK.split(reply[max(start - _REACH, 0) : start])[-1]
