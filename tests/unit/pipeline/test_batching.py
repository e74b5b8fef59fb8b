"""Messages that wait for company all get their turn, and a lone one does not wait."""

import asyncio
import itertools

from spamguard.batches import keep_in_step, run_in_step
from spamguard.pipeline import batching
from spamguard.pipeline.batching import Batcher


def doubled(texts):
    return [2 * text for text in texts]


def test_all_get_their_own_result_though_one_gives_up():
    count = 2 * batching.MAX_SIZE + 3

    async def main():
        turns = list(map(Batcher(doubled).join, map(str, range(count))))
        turns.pop(-2).cancel()
        return await asyncio.wait_for(asyncio.gather(*turns), 10)

    assert asyncio.run(main()) == doubled(map(str, [*range(count - 2), count - 1]))


def test_one_message_after_another_never_waits(monkeypatch):
    monkeypatch.setattr(batching, "IDLE_SECONDS", 3600)

    async def main():
        together = Batcher(doubled)
        return [await asyncio.wait_for(together.join(text), 10) for text in "abcde"]

    assert asyncio.run(main()) == doubled("abcde")


def test_long_messages_go_alone_and_let_others_pass():
    long, batches = [letter * (batching.MAX_BYTES + 1) for letter in "ABCD"], []

    def work(texts):
        batches.append("".join(text[0] for text in texts))
        return doubled(texts)

    async def main():
        turns = list(map(Batcher(work).join, [*long, "a", "b"]))
        turns.pop(2).cancel()
        return await asyncio.wait_for(asyncio.gather(*turns), 10)

    assert asyncio.run(main()) == doubled([long[0], long[1], long[3], "a", "b"])
    assert batches.index("ab") < batches.index("B") and sorted(batches) == ["A", "B", "D", "ab"]


def test_a_batch_waits_while_the_worker_is_busy_but_not_for_ever(monkeypatch):
    batches, clock = [], itertools.count()
    monkeypatch.setattr(batching.time, "thread_time", clock.__next__)  # It is never idle.

    def work(texts):
        batches.append("".join(texts))
        return doubled(texts)

    async def main():
        together = Batcher(work)
        await asyncio.gather(*map(together.join, "ab"))
        monkeypatch.setattr(batching, "MAX_WAIT_SECONDS", 3600)
        turns = [together.join("c")]
        await asyncio.sleep(5 * batching.IDLE_SECONDS)
        await asyncio.gather(*turns, *map(together.join, "defghij"))
        monkeypatch.setattr(batching, "MAX_WAIT_SECONDS", 0.01)
        await together.join("k")

    asyncio.run(asyncio.wait_for(main(), 10))
    assert batches == ["ab", "cdefghij", "k"]


def test_coroutines_in_step_take_turns_and_give_their_results_in_order():
    steps = []

    async def walk(name, count):
        for _ in range(count):
            steps.append(name)
            await keep_in_step()
        return name

    assert run_in_step([walk("a", 3), walk("b", 0), walk("c", 2)]) == ["a", "b", "c"]
    assert "".join(steps) == "acaca"
