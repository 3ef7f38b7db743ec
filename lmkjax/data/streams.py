"""Working ahead of a consumer, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 4
) -> Iterator[Result]:
    """Maps in threads, in order, at most `ahead` items in front of the consumer."""
    with ThreadPoolExecutor(ahead) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_background(items: Iterator[Item], ahead: int) -> Iterator[Item]:
    """Draws items, none of them `None`, in one thread, at most `ahead` in front of the consumer."""
    with ThreadPoolExecutor(1) as pool:
        running = deque(pool.submit(next, items, None) for _ in range(ahead))
        while (item := running.popleft().result()) is not None:
            running.append(pool.submit(next, items, None))
            yield item


def chunked(
    items: Iterable[Item], cost: Callable[[Item], float], budget: float
) -> Iterator[list[Item]]:
    """Groups items in order, and closes each group once its cost reaches the budget."""
    chunk: list[Item] = []
    spent = 0.0
    for item in items:
        chunk.append(item)
        spent += cost(item)
        if spent >= budget:
            yield chunk
            chunk, spent = [], 0.0
    if chunk:
        yield chunk
