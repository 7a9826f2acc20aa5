"""A sweep of many scripted judges, each with a skill, a price and some faults of its own."""

import math
import random
import re
from dataclasses import dataclass

from evalcluster.plugins import Benchmark, Item, Reply

FAMILIES = ("aurora", "basalt_chat", "cirrus_instruct", "dune_preview_long_context", "ember")
SYLLABLES = {"en": "ta re mi so lu ka ne vo".split(), "ko": list("가나다라마바사아")}  # noqa: SIM905


@dataclass(frozen=True, kw_only=True)
class NonsensePairs(Benchmark):
    number: int
    size: int
    words: int

    def load(self, folder):
        draw = random.Random(self.number)
        for n in range(self.size):
            language = "ko" if n % 2 and self.number % 4 == 0 else "en"

            def text(words, parts=SYLLABLES[language]):
                return " ".join("".join(draw.choices(parts, k=3)) for _ in range(words))

            worths = draw.sample(range(1, 10), 2)
            yield Item(
                id=str(n),
                prompt=f"Task <{n}> of {self.number}, in {language}: {text(self.words // 4)}",
                responses=tuple(f"worth {x}: {text(draw.randint(1, self.words))}" for x in worths),
                label="A" if worths[0] > worths[1] else "B",
                parallel_id=str(n // 2) if self.number % 4 == 0 else "",
                slices={"subset": f"topic {n // 2 % 4}"}
                | ({"language": language} if self.number % 4 == 0 else {}),
            )


def judge(n):
    skill = 0.15 + 0.04 * n

    def reply(request):
        prompt = request.messages[-1].content
        first, second = map(int, re.findall(r"worth +(\d)|$", prompt.replace("*", ""))[:2])
        weakened = 0.25 if n % 3 == 0 and "in ko" in prompt else 1
        lead = skill * weakened * (first - second) + random.Random(f"{n}{prompt}").gauss(0, 2)
        lead += 2.5 * (n % 7 == 1)
        if n % 2 and (order := re.search("evaluator|Final verdict|grader", prompt)):
            lead += 3 if order.start() < prompt.index("Response B") else -3
        chance = 1 / (1 + math.exp(-lead))
        usage = {"prompt_tokens": len(prompt) // 4, "reply_tokens": 1, "seconds": skill}
        return Reply(probabilities=(chance, 1 - chance), **usage)

    return reply


def run_many_judges(workspace, judges, benchmarks, size, words=200, **keys):
    names = [f"{FAMILIES[n % len(FAMILIES)]}_{n + 1}b" for n in range(judges)]
    models = {name: {"price": 0.05 * 1.2**n * (1 + n % 4)} for n, name in enumerate(names)}
    babble = {"_target_": "tests.many_judges.NonsensePairs", "size": size, "words": words}
    chosen = {f"benchmark_{n:02}": babble | {"number": n} for n in range(benchmarks)}
    replies = {name: judge(n) for n, name in enumerate(names)}
    return workspace.run(models, benchmark=chosen, reply=replies, **keys)
