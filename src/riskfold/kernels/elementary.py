"""exp and log of a number or a batch, as polynomials without branches, so that loops over them vectorise."""

import math
from typing import Any

from llvmlite import ir

from riskfold.kernels.formulas import at_least, at_most, formula, primitive
from riskfold.kernels.vectors import Batch

_LN2 = math.log(2)
#: ln 2 in two parts, of which the first times any exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
#: Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_ONE_BITS, _ROOT_HALF_BITS, _TWO_TO_52_BITS = 1023 << 52, 0x3FE6A09E667F3BCD, (1023 + 52) << 52


def _on_bits(*steps: tuple[str, int]) -> Any:
    """A compiled function that applies these instructions, with their operands, to a number's 64 bits."""

    def build(builder: Any, x: Any) -> Any:
        word = ir.IntType(64)
        kind = ir.VectorType(word, x.type.count) if isinstance(x.type, ir.VectorType) else word
        bits = builder.bitcast(x, kind)
        for instruction, operand in steps:
            bits = getattr(builder, instruction)(bits, kind(operand))
        return builder.bitcast(bits, x.type)

    return primitive(build)


_to_exponent = _on_bits(("shl", 52))
# For x = m 2^k with m between sqrt(1/2) and sqrt(2), these give 2^(1 - k) and 2^52 + 1023 + k.
# Bits alone must give k: AVX2 cannot convert 64-bit integers.
_CARRY = ("add", _ONE_BITS - _ROOT_HALF_BITS)
_inverse_power = _on_bits(_CARRY, ("and_", 2047 << 52), ("xor", 2047 << 52))
_shifted_exponent = _on_bits(_CARRY, ("lshr", 52), ("or_", _TWO_TO_52_BITS))


def _exp(x: Batch, precise: bool) -> Batch:
    """2^k e^r, with Taylor's series for e^r in its even and its odd terms."""
    x = at_most(at_least(x, -700.0), 700.0)
    rounded = x * (1 / _LN2) + _ROUNDER
    k = rounded - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW if precise else x - k * _LN2
    q = r * r
    even = 1 / 40320 + q * (1 / 3628800 + q * (1 / 479001600)) if precise else 1 / 40320
    odd = 1 / 362880 + q * (1 / 39916800) if precise else 1 / 362880
    even = 1 + q * (1 / 2 + q * (1 / 24 + q * (1 / 720 + q * even)))
    odd = 1 + q * (1 / 6 + q * (1 / 120 + q * (1 / 5040 + q * odd)))
    return (even + r * odd) * _to_exponent(rounded)


@formula
def exp(x: Batch) -> Batch:
    """e^x to a few units in the last place, with x held between -700 and 700. NaN gives NaN."""
    return _exp(x, True)


@formula
def rough_exp(x: Batch) -> Batch:
    """Like `exp`, to ten digits and in fewer steps: for quadratures, whose own error is greater."""
    return _exp(x, False)


@formula
def log(x: Batch) -> Batch:
    """ln x to a few units in the last place, for x from 1e-307 to 1e307. NaN and infinity give NaN."""
    twice_m = x * _inverse_power(x)
    k = _shifted_exponent(x) - (2.0**52 + 1023)
    s = (twice_m - 2.0) / (twice_m + 2.0)
    z = s * s
    z2 = z * z
    # (2 atanh(s) - 2s) / s^3, by interpolation at seven Chebyshev nodes in z.
    even = 0.18182889125261723 + z2 * 0.14616449685043406
    even = 0.666666666666667 + z2 * (0.28571428625975487 + z2 * even)
    odd = 0.39999999999899505 + z2 * (0.2222221113479508 + z2 * 0.15331721600556042)
    return k * _LN2 + s * (2.0 + z * (even + z * odd))
