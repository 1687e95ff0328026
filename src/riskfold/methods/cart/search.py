"""The exhaustive search for "at least k of these m items", with a bit for each patient.

A rule's items are a stem and a final pair. Plane t of a stem holds the patients in whom at least t of its
items qualify. The rule flags plane k, and those one short of k who have either item of the pair, and those
two short who have both. So one stem is scored against many pairs at once, and the stem's own counts bound
what any pair can add.

The words of a plane fall into segments: 0 for non-events and 1 for events. If items are missing, segments
2 and 3 repeat those patients with missing items counted as qualifying, which tells who cannot reach k.

A patient whom a rule leaves undecided counts half on each side. Leaving them out would reward a rule for a
seldom rated item, since the undecided are those nearest to k, and the hardest to call.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import inline, inner_routine, kernel, routine
from riskfold.kernels.formulas import at_least, at_most
from riskfold.kernels.memory import floats, ints, zeros_of
from riskfold.methods.cart.bits import LANES, count_flagged, count_ones
from riskfold.methods.cart.splits import BETTER, gini_terms

Words = NDArray[np.uint64]
#: For each patient and item: 0 if it does not qualify, or one of these.
Marks = NDArray[np.uint8]
QUALIFIES, MISSING = 3, 2
#: The non-events and the events on one side of a rule.
Side = tuple[float, float]

# The columns of `Shortlist.rules`. The items follow.
TABLE, COUNT, SIZE, ITEMS = range(4)

_words = zeros_of(numba.uint64)


class Shortlist(NamedTuple):
    """The best rules so far, best first. A rule enters by beating the last score."""

    scores: Floats
    rules: Ints


class Terms(NamedTuple):
    """What a rule's score depends on, besides whom it flags."""

    other_weight: float
    event_weight: float
    min_child: float
    #: Taken off the Gini improvement for each item after the first.
    item_penalty: float


@inline
def _weighted_terms(side: Side, everyone: Side, terms: Terms) -> tuple[float, float]:
    other, event = terms.other_weight, terms.event_weight
    events, others = event * side[1], other * side[0]
    return gini_terms(events, others, event * everyone[1] - events, other * everyone[0] - others)


@inline
def _margin(side: Side, everyone: Side, terms: Terms, bar: float) -> float:
    """Positive if the improvement exceeds `bar`."""
    gain, scale = _weighted_terms(side, everyone, terms)
    return gain - bar * scale


@inner_routine
def _keep(marks: Marks, rows: Ints, others: int, kept: Ints, patients: Floats) -> bool:
    """List the `rows` with any item rated, count their non-events and events, and say if any lacks an item.

    The rest are left out, as those without a value are from a plain split.
    """
    width, size, gaps = marks.shape[1], 0, 0
    for i in range(len(rows)):
        missing, mark = 0, marks[rows[i]]
        for j in range(width):
            missing += mark[j] == MISSING
        if missing < width:
            kept[size] = rows[i]
            size += 1
            patients[1 if i >= others else 0] += 1
            gaps += missing
    return gaps > 0


@routine
def _pack(marks: Marks, kept: Ints, patients: Floats, ends: Ints, bits: Words, items: Ints) -> int:
    """Write the (items, words) bits of the items that vary, and those items. Returns how many they are."""
    (width, words), segments = bits.shape, len(ends) - 1
    by_word, size = _words(words, width), 0
    for s in range(segments):
        first, count = int(patients[0]) * (s % 2), int(patients[s % 2])
        size += count
        for i in range(count):
            word, mark = by_word[ends[s] + (i >> 6)], marks[kept[first + i]]
            for j in range(width):
                word[j] |= np.uint64((mark[j] >> (s >> 1)) & 1) << np.uint64(i & 63)
    varying = 0
    for j in range(width):
        ones = 0
        for w in range(words):
            bits[varying, w] = held = by_word[w, j]
            ones += count_ones(held)
        items[varying] = j
        varying += 0 < ones < size
    return varying


@inner_routine
def _pair_up(bits: Words, items: int, ends: Ints, pairs: Words, most: Floats) -> None:
    """Write who has either and both items of each pair, as (blocks, words, 2, LANES); and by segment, the most
    patients that any pair has in each way. Pair i < j is number j(j - 1)/2 + i."""
    pair = 0
    for j in range(items):
        for i in range(j):
            block, lane = pairs[pair // LANES], pair % LANES
            for s in range(len(ends) - 1):
                either = both = 0
                for w in range(ends[s], ends[s + 1]):
                    one, two = bits[i, w] | bits[j, w], bits[i, w] & bits[j, w]
                    block[w, 0, lane], block[w, 1, lane] = one, two
                    either += count_ones(one)
                    both += count_ones(two)
                most[s, 0], most[s, 1] = at_least(most[s, 0], either), at_least(most[s, 1], both)
            pair += 1


@inner_routine
def _enter(shortlist: Shortlist, score: float, rule: Ints) -> None:
    scores, rules = shortlist
    place = len(scores) - 1
    while place and score > BETTER * scores[place - 1]:
        scores[place] = scores[place - 1]
        for column in range(len(rule)):
            rules[place, column] = rules[place - 1, column]
        place -= 1
    scores[place] = score
    for column in range(len(rule)):
        rules[place, column] = rule[column]


@kernel
def search(marks: Marks, rows: Ints, others: int, table: int, terms: Terms, shortlist: Shortlist) -> None:
    """Offer `shortlist` every rule of two or more of the columns of `marks`, up to as many as it has room
    for. The first `others` of `rows` had no event. No rule that is skipped could have entered."""
    kept, patients = ints(len(rows)), floats(2)
    segments = 4 if _keep(marks, rows, others, kept, patients) else 2
    ends = ints(segments + 1)
    for s in range(segments):
        ends[s + 1] = ends[s] + (int(patients[s % 2]) + 63) // 64
    longest, words = shortlist.rules.shape[1] - ITEMS - 2, ends[segments]
    bits, items = _words(marks.shape[1], words), ints(marks.shape[1])
    varying = _pack(marks, kept, patients, ends, bits, items)
    if varying < 2:
        return
    pairs, most = _words(varying * (varying - 1) // 2 // LANES + 1, words, 2, LANES), floats(4, 2)
    _pair_up(bits, varying, ends, pairs, most)
    # By the stem's length; plane t is at t + 1, so that t = -1 needs no special case.
    planes, sizes = _words(longest + 1, longest + 4, words), floats(longest + 1, longest + 4, 4)
    for depth in range(longest + 1):
        for t in range(2):
            for w in range(words):
                planes[depth, t, w] = ~np.uint64(0)
            for s in range(segments):
                sizes[depth, t, s] = patients[s % 2]
    stem, rule = ints(longest + 2), ints(shortlist.rules.shape[1])
    short, added, room = _words(2, words), floats(4, len(pairs) * LANES), floats(4)
    # The segments that count who might be flagged: the same two when nothing is missing.
    maybe0, maybe1 = segments - 2, segments - 1
    everyone = patients[0], patients[1]

    # A stem's items descend, so its pairs are those of the items below its last: a prefix of `pairs`.
    depth, stem[0] = 0, varying
    while True:
        candidates = stem[depth] * (stem[depth] - 1) // 2
        penalty = terms.item_penalty * (depth + 1)
        for k in range(1, depth + 3):
            bar = BETTER * shortlist.scores[-1] + penalty
            for s in range(segments):
                one_short = sizes[depth, k, s] - sizes[depth, k + 1, s]
                two_short = sizes[depth, k - 1, s] - sizes[depth, k, s]
                room[s] = at_most(one_short, most[s, 0]) + at_most(two_short, most[s, 1])
            sure0, sure1 = sizes[depth, k + 1, 0], sizes[depth, k + 1, 1]
            possible0, possible1 = sizes[depth, k + 1, maybe0], sizes[depth, k + 1, maybe1]
            flagged, cleared = sure0 + sure1, everyone[0] + everyone[1] - possible0 - possible1
            side0, side1 = (sure0 + possible0) / 2, (sure1 + possible1) / 2
            # The improvement is greatest if the pair adds only events, or only non-events.
            rising = _margin((side0, side1 + (room[1] + room[maybe1]) / 2), everyone, terms, bar)
            falling = _margin((side0 + (room[0] + room[maybe0]) / 2, side1), everyone, terms, bar)
            fewest = at_most(flagged + room[0] + room[1], cleared)
            if at_least(rising, falling) <= 0 or fewest < terms.min_child:
                continue

            for w in range(words):
                short[0, w] = planes[depth, k, w] & ~planes[depth, k + 1, w]
                short[1, w] = planes[depth, k - 1, w] & ~planes[depth, k, w]
            blocks = (candidates + LANES - 1) // LANES
            for block in range(blocks):
                for s in range(segments):
                    at = s * added.shape[1] + block * LANES
                    count_flagged(pairs, block, short, ends[s], ends[s + 1], added, at)
            # Whole blocks vectorise best. Their spare lanes can raise a false alarm, and no more.
            hits = 0
            for q in range(blocks * LANES):
                side = (
                    side0 + (added[0, q] + added[maybe0, q]) / 2,
                    side1 + (added[1, q] + added[maybe1, q]) / 2,
                )
                hits += _margin(side, everyone, terms, bar) > 0
            if not hits:
                continue

            low, high = 0, 1
            for q in range(candidates):
                side = (
                    side0 + (added[0, q] + added[maybe0, q]) / 2,
                    side1 + (added[1, q] + added[maybe1, q]) / 2,
                )
                fewest = at_most(
                    flagged + added[0, q] + added[1, q], cleared - added[maybe0, q] - added[maybe1, q]
                )
                if fewest >= terms.min_child and _margin(side, everyone, terms, bar) > 0:
                    rule[TABLE], rule[COUNT], rule[SIZE] = table, k, depth + 2
                    rule[ITEMS], rule[ITEMS + 1] = items[low], items[high]
                    for i in range(depth):
                        rule[ITEMS + 2 + i] = items[stem[depth - i]]
                    gain, scale = _weighted_terms(side, everyone, terms)
                    _enter(shortlist, gain / scale - penalty, rule)
                    bar = BETTER * shortlist.scores[-1] + penalty
                low, high = (low + 1, high) if low + 1 < high else (0, high + 1)

        if depth < longest:
            depth += 1
            stem[depth] = 1
        while depth and stem[depth] + 1 >= stem[depth - 1]:
            depth -= 1
        if not depth:
            return
        stem[depth] += 1
        item = stem[depth]
        for t in range(2, depth + 2):
            for s in range(segments):
                ones = 0
                for w in range(np.uint64(ends[s]), np.uint64(ends[s + 1])):
                    plane = planes[depth - 1, t, w] | (planes[depth - 1, t - 1, w] & bits[item, w])
                    planes[depth, t, w] = plane
                    ones += count_ones(plane)
                sizes[depth, t, s] = ones
