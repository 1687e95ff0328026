"""A joint model's parameters in the user's units, each with its name in the results and its title in words."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from riskfold.core.types import Floats
from riskfold.methods.joint.posterior import Posterior
from riskfold.methods.joint.tables import LINKS

LINK_WORDS = {
    "value": "current value",
    "slope": "current slope",
    "integral": "integral since time zero",
    "average": "average since time zero",
}
#: By cause: what its parameters' names and titles start with.
CAUSES = (("", "Hazard"), ("competing.", "Competing hazard"))


class Parameter(NamedTuple):
    name: str
    title: str
    draws: Floats
    #: True of a correlation between two markers.
    between: bool = False


def in_own_units(posterior: Posterior, draws: Floats) -> list[Parameter]:
    """Log hazard ratios per unit; then the markers' mixed model, with intercepts at predictors of zero."""
    return [*_of_hazards(posterior, draws), *_of_markers(posterior, draws)]


def tags(posterior: Posterior) -> list[tuple[str, str]]:
    """What tells the markers apart, in a name and in a title. A lone marker needs no telling apart."""
    markers = [posterior.workspace.schema.markers[k] for k in posterior.candidate.markers]
    return [(f"[{marker.name}]", marker.title) for marker in markers] if len(markers) > 1 else [("", "Marker")]


def _of_hazards(posterior: Posterior, draws: Floats) -> Iterator[Parameter]:
    space, at = posterior.workspace, posterior.places
    design, names = space.design, space.design.names(space.schema)
    for (prefix, hazard), slopes, associations in zip(CAUSES, at.slopes, at.associations, strict=False):
        for c, place in zip(posterior.columns, slopes, strict=True):
            title = f"{hazard}: {design.title(c, space.schema)}"
            yield Parameter(prefix + names[c], title, draws[:, place] / design.scale[c])
        for (tag, title), marker, places in zip(tags(posterior), posterior.markers, associations, strict=True):
            for link, place in zip(posterior.candidate.links, places, strict=True):
                what = f"{title}, {LINK_WORDS[link]}" if tag else f"the marker's {LINK_WORDS[link]}"
                unit = marker.scale * space.clock.span ** LINKS[link]
                yield Parameter(f"{prefix}association{tag}.{link}", f"{hazard}: {what}", draws[:, place] / unit)


def _of_markers(posterior: Posterior, draws: Floats) -> Iterator[Parameter]:
    space, at, terms, labels = posterior.workspace, posterior.places, posterior.terms, tags(posterior)
    design, names = space.design, space.design.names(space.schema)
    effects, units = [("intercept", "intercept"), ("time", "slope")], np.array([1, 1 / space.clock.span])
    if posterior.candidate.trajectory != "linear":
        effects[1:], units = [(f"spline{a}", f"spline term {a}") for a in range(1, terms)], np.ones(terms)
    parts = posterior.spread(draws)
    root, (noises, sds) = parts.root, np.split(parts.sds.T, [len(labels)])

    def correlation(a: int, b: int) -> Floats:
        return np.einsum("dk,dk->d", root[:, a], root[:, b]) / (sds[a] * sds[b])

    for k, ((tag, title), marker) in enumerate(zip(labels, posterior.markers, strict=True)):
        means, name, first = dict[tuple[int, int], Floats](), f"marker{tag}", k * terms
        for place, target, c in zip(at.means, posterior.target - first, posterior.sources, strict=True):
            if 0 <= target < terms:
                means[target, c] = draws[:, place] * (marker.scale * units[target])
                if c < len(names):
                    means[target, c] /= design.scale[c]
                    means[target, len(names)] -= means[target, c] * design.centre[c]
        means[0, len(names)] += marker.centre
        for (a, c), values in means.items():
            column, by = (
                (f":{names[c]}", f", by {design.title(c, space.schema)}") if c < len(names) else ("", "")
            )
            yield Parameter(f"{name}.{effects[a][0]}{column}", f"{title}: {effects[a][1]}{by}", values)
        noise = noises[k] * marker.scale
        yield Parameter(f"{name}.residual_sd", f"{title}: SD of the measurement error", noise)
        for a, (effect, words) in enumerate(effects):
            values = sds[first + a] * (marker.scale * units[a])
            yield Parameter(f"{name}.sd.{effect}", f"{title}: SD of the {words} between patients", values)
        for (a, one), (b, other) in combinations(enumerate(effects), 2):
            yield Parameter(
                f"{name}.correlation.{one[0]}.{other[0]}",
                f"{title}: correlation of {one[1]} and {other[1]}",
                correlation(first + a, first + b),
            )
    for (k, left), (m, right) in combinations(enumerate(labels), 2):
        for (a, one), (b, other) in product(enumerate(effects), repeat=2):
            yield Parameter(
                f"correlation.{one[0]}{left[0]}.{other[0]}{right[0]}",
                f"{left[1]}, {one[1]}, with {right[1]}, {other[1]}",
                correlation(k * terms + a, m * terms + b),
                between=True,
            )
