"""Turns the race's results into Markdown. A figure that was not measured shows as a dash."""

from collections.abc import Iterator
from math import isnan, nan
from statistics import geometric_mean

from job import Figures

# By part, then case, then renderer.
Results = dict[str, dict[str, dict[str, Figures]]]


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def head(*cells: str) -> str:
    return f"{row(*cells)}\n{'|---' * len(cells)}|"


def show(value: float, digits: int = 2, unit: str = "") -> str:
    return "-" if isnan(value) else f"{value:.{digits}f}{unit}"


def cost(figures: Figures) -> float:
    """Proportional to the time that a given level of noise takes."""
    return float(figures["seconds"] * figures["noise"])


def samplers(sides: dict[str, Figures], renderer: str) -> dict[str, Figures]:
    absent = {"-": dict.fromkeys(("seconds", "slowest_seconds", "noise", "mean"), nan)}
    return dict(sides[renderer]["samplers"]) if renderer in sides else absent


def leads(sides: dict[str, Figures]) -> tuple[float, float]:
    """How many times faster raytrace is: to equal noise, and in samples a second."""
    [ours], theirs = samplers(sides, "raytrace").values(), samplers(sides, "mitsuba").values()
    fastest = min(each["seconds"] for each in theirs)
    return min(map(cost, theirs)) / cost(ours), fastest / ours["seconds"]


def case_table(cases: dict[str, dict[str, Figures]]) -> Iterator[str]:
    yield head(
        *("Case", "M samples/s", "Spread", "Rays a sample", "Noise x 1000"),
        *("Mitsuba's fastest, M samples/s", "Its best sampler", "Seconds", "Noise x 1000"),
        *("Mean over Mitsuba's", "Samples a second", "Equal noise"),
    )
    for case, sides in cases.items():
        [ours], theirs = samplers(sides, "raytrace").values(), samplers(sides, "mitsuba")
        best = min(theirs, key=lambda name: cost(theirs[name]))
        samples = next(iter(sides.values()))["samples"]
        yield row(
            case,
            show(samples / 1e6 / ours["seconds"]),
            show(100 * (ours["slowest_seconds"] / ours["seconds"] - 1), 1, "%"),
            show(sides.get("raytrace", {}).get("rays", nan) / samples),
            show(1000 * ours["noise"], 3),
            show(samples / 1e6 / min(each["seconds"] for each in theirs.values())),
            best,
            show(theirs[best]["seconds"]),
            show(1000 * theirs[best]["noise"], 3),
            show(ours["mean"] / theirs[best]["mean"], 3),
            *(show(lead, 2, "x") for lead in reversed(leads(sides))),
        )


def lead_over(cases: dict[str, dict[str, Figures]], which: int) -> str:
    ratios = [leads(sides)[which] for sides in cases.values() if len(sides) == 2]
    if not ratios:
        return "-"
    return f"{geometric_mean(ratios):.2f}x over {len(ratios)} cases, {min(ratios):.2f}x at worst"


def summary_table(results: Results) -> Iterator[str]:
    yield head("Measure", "Result")
    if cases := results.get("speed"):
        yield row("Time to equal noise", lead_over(cases, 0))
        yield row("Samples a second", lead_over(cases, 1))
    for case, sides in results.get("process", {}).items():
        for title, name in (
            (f"Whole process, {case} to PNG", "seconds"),
            (f"Loading and building {case}", "load_seconds"),
        ):
            ours, theirs = (sides.get(side, {}).get(name, nan) for side in ("raytrace", "mitsuba"))
            times = f"{show(ours, 2, ' s')} against {show(theirs, 2, ' s')}"
            yield row(title, f"{show(theirs / ours, 2, 'x')} ({times})")
    for case, sides in results.get("cold", {}).items():
        extra = show(sides["raytrace"]["extra_seconds"], 2, " s more")
        yield row(f"Empty kernel cache, {case}", extra)
    for sides in results.get("large", {}).values():
        large = sides["raytrace"]
        count = large["triangles"]
        yield row(f"A PLY of {count:,} triangles", show(large["wall_seconds"], 1, " s"))
        yield row("Its device bytes a triangle", show((large["device_bytes"] or nan) / count))
        yield row("Its peak host bytes a triangle", show(large["peak_bytes"] / count))


def markdown(results: Results) -> str:
    lines = list(summary_table(results))
    if cases := results.get("speed"):
        runs = [figures for sides in cases.values() for figures in sides.values()]
        facts = {run["settings"] for run in runs}
        facts |= {run["hardware"] for run in runs if "hardware" in run}
        facts |= {f"Mitsuba {run['version']}" for run in runs if "version" in run}
        lines += ["", f"{'; '.join(sorted(facts))}:", "", *case_table(cases)]
    return "\n".join(lines)
