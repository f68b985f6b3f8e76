"""Prints the seconds that DBOS takes for RUNS workflows at once, of STEPS steps each.

Usage: dbos_steps.py URL RUNS STEPS threads|asyncio
"""

import asyncio
import sys
import time

from dbos import DBOS


@DBOS.step()
def payload(number: int) -> dict[str, int | str]:
    return {"i": number, "text": "x" * 80}


@DBOS.workflow()
def chain(steps: int) -> int:
    return len([payload(number) for number in range(steps)])


@DBOS.step()
async def async_payload(number: int) -> dict[str, int | str]:
    return {"i": number, "text": "x" * 80}


@DBOS.workflow()
async def async_chain(steps: int) -> int:
    return len([await async_payload(number) for number in range(steps)])


def on_threads(runs: int, steps: int) -> int:
    started = [DBOS.start_workflow(chain, steps) for _ in range(runs)]
    return sum(handle.get_result() for handle in started)


async def on_asyncio(runs: int, steps: int) -> int:
    return sum(await asyncio.gather(*(async_chain(steps) for _ in range(runs))))


def main() -> None:
    url, runs, steps, style = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    DBOS(config={"name": "steps", "system_database_url": url, "log_level": "ERROR", "enable_otlp": False})
    DBOS.launch()
    began = time.perf_counter()
    done = on_threads(runs, steps) if style == "threads" else asyncio.run(on_asyncio(runs, steps))
    seconds = time.perf_counter() - began
    DBOS.destroy()
    if done != runs * steps:
        sys.exit(f"only {done} steps were done")
    print(seconds)


if __name__ == "__main__":
    main()
