"""Messages that wait for company all get their turn, and a lone one does not wait."""

import asyncio

from spamguard import convoy
from spamguard.convoy import Convoy


def doubled(numbers):
    return [2 * number for number in numbers]


def test_all_get_their_own_result_though_one_gives_up():
    count = 2 * convoy.MAX_SIZE + 3

    async def main():
        turns = list(map(Convoy(doubled).join, range(count)))
        turns.pop(-2).cancel()
        return await asyncio.wait_for(asyncio.gather(*turns), 10)

    assert asyncio.run(main()) == doubled([*range(count - 2), count - 1])


def test_one_message_after_another_never_waits(monkeypatch):
    monkeypatch.setattr(convoy, "MAX_WAIT_SECONDS", 3600)

    async def main():
        together = Convoy(doubled)
        return [await asyncio.wait_for(together.join(number), 10) for number in range(5)]

    assert asyncio.run(main()) == doubled(range(5))
