"""The expressions of `meta` and `if`. They are Perl's, and are respelled for Python's parser."""

import ast
import operator
import re
from collections.abc import Callable, Mapping

from spamguard.errors import UserError
from spamguard.importing.conditions import Clauses, Condition, all_of, any_of, negation

MAX_TOKENS = 600  # Enough for 300 rules, and too few to exhaust the stack.

_TOKEN = re.compile(r"(?P<name>[A-Za-z_]\w*)|(?P<number>\d+(?:\.\d+)?)|&&|\|\||[<>=!]=|\S", re.ASCII)
_SIGNS = {"&&": "and", "||": "or", "!": "~", **{sign: sign for sign in "( ) + - * / < > <= >= == !=".split()}}
_PREFIX = "_"  # So that no name is a keyword.
_COMPARISONS: dict[type[ast.cmpop], Callable[[float, float], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_TOO_HARD = "only &&, ||, ! and counts such as A + B + C >= 2 are understood"

Lookup = Callable[[str, bool, bool], Condition]  # By a rule's name, and whether it is counted and negated.


def _parsed(text: str) -> ast.expr:
    tokens = list(_TOKEN.finditer(text))
    if len(tokens) > MAX_TOKENS:
        raise UserError("its expression is too long")
    try:
        words = [
            _PREFIX + one[0] if one["name"] else repr(float(one[0])) if one["number"] else _SIGNS[one[0]]
            for one in tokens
        ]
        return ast.parse(" ".join(words), mode="eval").body
    except (KeyError, SyntaxError, MemoryError, RecursionError):
        raise UserError(_TOO_HARD) from None


def is_true(text: str, numbers: Mapping[str, float]) -> bool:
    def value(node: ast.expr) -> float:
        match node:
            case ast.Constant(float(number)):
                return number
            case ast.Name(name) if name[1:] in numbers:
                return numbers[name[1:]]
            case ast.UnaryOp(ast.Invert(), operand):
                return not value(operand)
            case ast.BoolOp(sign, operands):
                return (all if isinstance(sign, ast.And) else any)(map(value, operands))
            case ast.Compare(left, [sign], [right]):
                return _COMPARISONS[type(sign)](value(left), value(right))
        raise UserError(_TOO_HARD)

    return bool(value(_parsed(text)))


def condition_of(text: str, lookup: Lookup, is_counted: bool = False, is_negated: bool = False) -> Condition:
    """What is counted must be worth 0 or 1."""

    def truth(node: ast.expr, is_counted: bool, is_negated: bool) -> Condition:
        match node:
            case ast.Name(name):
                return lookup(name[1:], is_counted, is_negated)
            case ast.UnaryOp(ast.Invert(), operand):
                return negation(truth(operand, False, not is_negated))
            case ast.BoolOp(sign, operands):  # Perl's && and || have the value of an operand.
                join = all_of if isinstance(sign, ast.And) else any_of
                return join(*(truth(one, is_counted, is_negated) for one in operands))
            case ast.BinOp(_, ast.Add(), _) if not is_counted:
                return any_of(*(truth(one, False, is_negated) for one in _addends(node)))
            case ast.Compare(left, [sign], [ast.Constant(float(bound))]):
                wants_misses = not _COMPARISONS[type(sign)](len(_addends(left)), bound)
                counted = [truth(one, True, is_negated != wants_misses) for one in _addends(left)]
                return _count(counted, lambda hits: _COMPARISONS[type(sign)](hits, bound))
        raise UserError(_TOO_HARD)

    return truth(_parsed(text), is_counted, is_negated)


def _addends(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _addends(node.left) + _addends(node.right)
    return [node]


def _count(conditions: list[Condition], is_enough: Callable[[int], bool]) -> Condition:
    counts = list(filter(is_enough, range(len(conditions) + 1)))
    if len(counts) in (0, len(conditions) + 1):
        raise UserError("its count is always true, or always false")
    if counts[-1] - counts[0] >= len(counts):
        raise UserError(_TOO_HARD)
    least, most, bounds = counts[0], counts[-1], list[Condition]()
    if least > 0:
        bounds.append(Clauses(any=tuple(conditions), at_least=least))
    if most < len(conditions):
        bounds.append(negation(Clauses(any=tuple(conditions), at_least=most + 1)))
    return all_of(*bounds)
