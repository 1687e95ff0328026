"""Expressions as trees. Text is parsed once and never executed."""

import ast
import keyword
import math
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from riskfold.core.errors import LimitError, StudyError

MAX_LENGTH = 10_000
MAX_DEPTH = 100


@dataclass(frozen=True)
class Name:
    """A column or derived value, after a timepoint and a dot if it has one."""

    name: str


@dataclass(frozen=True)
class Call:
    """An operator or a function."""

    function: str
    arguments: tuple["Expression", ...]
    keywords: tuple[tuple[str, "Expression"], ...] = ()


Expression = float | str | Name | Call

_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.And: "and", ast.Or: "or",
}  # fmt: skip
_PRECEDENCE = {"or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "negative": 7, "**": 8}
_PRECEDENCE |= dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), 4)
_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|(?<![\w.])[^\W\d][\w.]*(?:(?<=\.)`[^`]+`)?|`[^`]+`(?:\.(?:`[^`]+`|[\w.]+))?|\^"""
)
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")
_WORDS = ("and", "or", "not", "in", "true", "false")


@lru_cache(maxsize=32_768)
def parse(text: str) -> Expression:
    """The tree for `text`. A name with spaces or punctuation goes between backticks."""
    if len(text) > MAX_LENGTH:
        raise LimitError(f"An expression has over {MAX_LENGTH:,} characters. Name its parts under [derived].")
    if _PLAIN_NAME.fullmatch(text) and text.lower() not in _WORDS:
        return Name(text)
    # Names and texts are set aside, so that Python's grammar sees only the structure: a column may then be
    # called `class`, and a category may hold a backslash.
    leaves: list[str | Name] = []

    def set_aside(match: re.Match[str]) -> str:
        token = match[0]
        if token == "^":
            return "**"
        if token.lower() in _WORDS:
            return {"true": " 1 ", "false": " 0 "}.get(token.lower(), token.lower())
        leaves.append(token[1:-1] if token[0] in "'\"" else Name(token.replace("`", "")))
        return f" _{len(leaves) - 1} "

    structure = " ".join(_TOKEN.sub(set_aside, text).split())
    try:
        if "#" in structure:
            raise SyntaxError
        with warnings.catch_warnings(action="ignore"):
            return _convert(ast.parse(structure, mode="eval").body, leaves, 0)
    except (RecursionError, MemoryError):
        raise LimitError(
            f"The expression `{text[:60]}…` is nested over {MAX_DEPTH} deep. Use sum(), or name its parts "
            "under [derived]."
        ) from None
    except (SyntaxError, ValueError, KeyError, IndexError, OverflowError):
        hint = "Write `==` to compare. " if re.search(r"(?<![<>=!])=(?!=)", text) else ""
        raise StudyError(
            f"Cannot read the expression `{text}`. {hint}It may use arithmetic, comparisons, and, or, not, in "
            "and functions. Put text in 'quotes', and a name with spaces between backticks."
        ) from None


def parse_accepted(text: str) -> Expression:
    """The tree for text that a cohort has accepted, where a column's name needs no backticks if it is alone."""
    try:
        return parse(text)
    except StudyError:
        return Name(text)


def _convert(node: ast.expr, leaves: list[str | Name], depth: int) -> Expression:
    if depth > MAX_DEPTH:
        raise RecursionError

    def child(inner: ast.expr) -> Expression:
        return _convert(inner, leaves, depth + 1)

    def word(placeholder: str | None) -> str:
        leaf = leaves[int((placeholder or "")[1:])]
        if not isinstance(leaf, Name):
            raise SyntaxError
        return leaf.name.lower()

    def comparison(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Expression:
        if not isinstance(operator, ast.In | ast.NotIn):
            return Call(_OPERATORS[type(operator)], (child(left), child(right)))
        options = right.elts if isinstance(right, ast.Tuple | ast.List) and right.elts else [right]
        among = joined("or", [Call("==", (child(left), child(option))) for option in options])
        return among if isinstance(operator, ast.In) else Call("not", (among,))

    match node:
        case ast.Constant(value=int() | float() as value) if math.isfinite(value):
            return float(value)
        case ast.Name(id=placeholder):
            return leaves[int(placeholder[1:])]
        case ast.UnaryOp(op=ast.Not()):
            return Call("not", (child(node.operand),))
        case ast.UnaryOp(op=ast.UAdd()):
            return child(node.operand)
        case ast.UnaryOp(op=ast.USub()):
            operand = child(node.operand)
            return -operand if isinstance(operand, float) else Call("negative", (operand,))
        case ast.BinOp():
            return Call(_OPERATORS[type(node.op)], (child(node.left), child(node.right)))
        case ast.BoolOp():
            return Call(_OPERATORS[type(node.op)], tuple(map(child, node.values)))
        case ast.Compare():
            return joined(
                "and", list(map(comparison, [node.left, *node.comparators], node.ops, node.comparators))
            )
        case ast.Call(func=ast.Name(id=placeholder)) if word(placeholder).isidentifier():
            keywords = tuple((word(item.arg), child(item.value)) for item in node.keywords)
            return Call(word(placeholder), tuple(map(child, node.args)), keywords)
    raise SyntaxError


def joined(operator: str, parts: list[Expression]) -> Expression:
    return parts[0] if len(parts) == 1 else Call(operator, tuple(parts))


def unparse(expression: Expression, outer: int = 0) -> str:
    """Text that parses back to the same tree."""
    match expression:
        case Name(name):
            plain = _PLAIN_NAME.fullmatch(name) and name.lower() not in _WORDS and not keyword.iskeyword(name)
            return name if plain else f"`{name}`"
        case str():
            return f'"{expression}"' if "'" in expression else f"'{expression}'"
        case Call(function, arguments) if function in _PRECEDENCE:
            rank = _PRECEDENCE[function]
            if function in ("not", "negative") and len(arguments) == 1:
                text = ("not " if function == "not" else "-") + unparse(arguments[0], rank)
            else:
                chains = function in ("+", "-", "*", "/")
                parts = [unparse(part, rank + (i > 0 or not chains)) for i, part in enumerate(arguments)]
                text = f" {function} ".join(parts)
            return f"({text})" if rank < outer else text
        case Call(function, arguments, keywords):
            parts = [*map(unparse, arguments), *(f"{key}={unparse(value)}" for key, value in keywords)]
            return f"{function}({', '.join(parts)})"
    number = repr(float(expression)).removesuffix(".0")
    return f"({number})" if number.startswith("-") and outer > _PRECEDENCE["negative"] else number


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and all its parts."""
    yield expression
    if isinstance(expression, Call):
        for part in (*expression.arguments, *(value for _, value in expression.keywords)):
            yield from walk(part)


def names(expression: Expression) -> list[str]:
    """The names that it uses, in order of first use."""
    if isinstance(expression, Name):
        return [expression.name]
    return list(dict.fromkeys(part.name for part in walk(expression) if isinstance(part, Name)))


def rewrite(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply `change` to every part, innermost first."""
    if isinstance(expression, Call):
        arguments = tuple(rewrite(part, change) for part in expression.arguments)
        keywords = tuple((key, rewrite(value, change)) for key, value in expression.keywords)
        expression = Call(expression.function, arguments, keywords)
    return change(expression)


def split_timepoint(name: str, timepoint_named: Callable[[str], str | None]) -> tuple[str, str]:
    """A name's timepoint, which may be empty, and the rest."""
    first, _, rest = name.partition(".")
    timepoint = timepoint_named(first) if rest else None
    return (timepoint, rest) if timepoint else ("", name)
