"""Parsing of formula text to an expression tree. It uses Python's parser, but never executes the text."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from gd_core.formula.autodiff import sigmoid
from gd_core.formula.special import erf
from gd_core.formula.tree import Call, Name, Node, Number, compute_degree, list_names
from gd_core.validation import InputError

# A formula can arrive in a link, so its cost is bounded.
MAX_LENGTH = 400
MAX_DEPTH = 40
MAX_CHAIN_LENGTH = 16  # a longer sum or product is split in halves, which keeps its tree shallow

# These names always denote functions. The name of any other function is an ordinary name unless it is called,
# as in min + (max - min)/(1 + x/k).
RESERVED_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": np.exp, "log": np.log, "log10": np.log10, "log2": np.log2, "sqrt": np.sqrt, "sin": np.sin,
    "cos": np.cos, "tan": np.tan, "tanh": np.tanh, "arctan": np.arctan, "abs": np.absolute, "sigmoid": sigmoid,
    "ln": np.log, "atan": np.arctan,
}  # fmt: skip
FUNCTIONS: dict[str, Callable[..., Any]] = RESERVED_FUNCTIONS | {
    "erf": erf, "sinh": np.sinh, "cosh": np.cosh, "arcsin": np.arcsin, "arccos": np.arccos, "asin": np.arcsin,
    "acos": np.arccos, "sign": np.sign, "min": np.minimum, "max": np.maximum, "minimum": np.minimum,
    "maximum": np.maximum, "power": np.power, "pow": np.power, "where": np.where,
}  # fmt: skip
# The number of arguments of each function that takes more than one, and an example of a call.
SIGNATURES: dict[Callable[..., Any], tuple[int, str]] = {
    np.minimum: (2, "x - k, 0"),
    np.maximum: (2, "x - k, 0"),
    np.power: (2, "x, b"),
    np.where: (3, "x < k, a, b"),
}
COMPARISON_OPERATORS: dict[type[ast.cmpop], Callable[..., Any]] = {
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
    ast.Eq: np.equal, ast.NotEq: np.not_equal,
}  # fmt: skip
BINARY_SYMBOLS = ("+", "-", "*", "/", "**", "<", "<=", ">", ">=", "==", "!=", ",")
POSTFIX_SYMBOLS = (")", "**2", "**3")
PI_NAMES = ("pi", "π")
OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
CHAIN_OPERATORS = {ast.Add: np.add, ast.Sub: np.add, ast.Mult: np.multiply, ast.Div: np.multiply}
SYMBOL_ALIASES = {
    "^": "**",
    "−": "-",
    "–": "-",
    "×": "*",
    "·": "*",
    "⋅": "*",
    "∗": "*",
    "÷": "/",
    "[": "(",
    "]": ")",
    "{": "(",
    "}": ")",
    "²": "**2",
    "³": "**3",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
}
TOKEN_PATTERN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|`(?P<quoted>[^`]+)`"
    r"|(?P<euler>(?:np|math)\.e(?![^\W²³]))"
    r"|(?:np\.|math\.)?(?P<word>(?<=[0-9])π|[^\W\d²³][^\W²³]*)"
    r"|(?P<symbol>\*\*|[<>=!]=|\S))"
)


@dataclass(frozen=True)
class Formula:
    """A parsed formula, whose names are not yet classified as inputs or parameters."""

    text: str
    left: Node | None  # the left side of the = sign, unless there is none or it is a signature
    right: Node
    right_offset: int = 0  # where the right side starts in `text`
    # A signature on the left side, as in T(t) = …, gives these.
    function_name: str = ""
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Token:
    """A lexical token. `kind` is a group name of `TOKEN_PATTERN`, and `position` is a character offset."""

    kind: str
    text: str
    position: int

    @property
    def symbol(self) -> str:
        """The Python spelling of a symbol, or an empty string for any other token."""
        return SYMBOL_ALIASES.get(self.text, self.text) if self.kind == "symbol" else ""


type Chain = Sequence[tuple[Callable[..., Any], ast.expr]]  # each operand, with the operator before it


def parse_formula(text: str) -> Formula:
    """Parse `text`, such as "y = a*exp(b*x)". Raise `InputError` if it is malformed or too long."""
    if not isinstance(text, str) or not text.strip():
        raise InputError("The formula must be text, such as a*exp(b*x) + c.")
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH}.")
    return _parse_cached(text)


def parse_objective(text: str) -> Node:
    """Parse a function to minimize. Every name in it is a variable."""
    tree = parse_formula(text).right
    if compute_degree(tree, {"e"}) == 1 and "`e`" not in text:
        raise InputError(
            "The name e is a variable, and the formula is linear in e, so no value of e minimizes it. "
            "Write exp(1) for Euler's number, or give the variable another name."
        )
    return tree


def replace_names(text: str, names: Mapping[str, str]) -> str:
    """Return the formula `text` with each key of `names` replaced by its value, except where it is called."""

    def replace_token(token: re.Match[str]) -> str:
        """Return the matched token with its name replaced, unless it has no replacement or is a function call."""
        new_name = names.get(token["word"] or token["quoted"] or "")
        if new_name is None or (token["word"] in FUNCTIONS and re.match(r"\s*[(\[]", text[token.end() :])):
            return token[0]
        return token[0].replace(token[0].lstrip(), new_name)

    return TOKEN_PATTERN.sub(replace_token, text)


def _flatten_chain(node: ast.expr, operator: Callable[..., Any]) -> Chain:
    """Return the operands of a sum (`operator` is `np.add`) or a product (`np.multiply`), from left to right."""
    chain = []
    while isinstance(node, ast.BinOp) and CHAIN_OPERATORS.get(type(node.op)) is operator:
        chain.append((OPERATORS[type(node.op)], node.right))
        node = node.left
    return [(operator, node), *reversed(chain)]


def _fold_operands(function: Callable[..., Any], operands: Sequence[Node]) -> Node:
    """Return the tree that applies the binary `function` to `operands` from left to right."""
    return reduce(lambda left, right: Call(function, (left, right)), operands)


@lru_cache(maxsize=64)
def _parse_cached(text: str) -> Formula:
    """Tokenize `text`, split it at the first = or ~, and parse each side."""
    tokens = [
        Token(kind, match[kind], match.end() - len(match[0].lstrip()))
        for match in TOKEN_PATTERN.finditer(text)
        if (kind := match.lastgroup)
    ]
    index = next((i for i, token in enumerate(tokens) if token.symbol in ("=", "~")), None)
    if index is None:
        return Formula(text, None, ExpressionParser(text, tokens, len(text)).build_tree())
    left, position = tokens[:index], tokens[index].position
    if not left and tokens[0].symbol == "=":  # as in a spreadsheet
        return Formula(text, None, ExpressionParser(text, tokens[1:], len(text)).build_tree(), position + 1)
    left_tree = None if _is_signature(left) else ExpressionParser(text, left, position).build_tree()
    right_tree = ExpressionParser(text, tokens[index + 1 :], len(text)).build_tree()
    if left_tree is not None:
        return Formula(text, left_tree, right_tree, position + 1)
    function_name, *arguments = (token.text for token in left if token.kind in ("word", "quoted"))
    return Formula(text, None, right_tree, position + 1, function_name, tuple(arguments))


def _is_signature(tokens: Sequence[Token]) -> bool:
    """Return whether `tokens`, the left side of a formula, declare a function and its inputs, as f(x) or T(t) do.

    A known function of one argument, as in log(y), is a transform of the target instead.
    """
    pattern = "".join("n" if token.kind in ("word", "quoted") else token.symbol or "0" for token in tokens)
    if pattern.startswith("n(") and tokens[0].text == "f":
        return True
    # Power(t) defines a quantity, whereas sinh(y) transforms the target.
    function = FUNCTIONS.get(tokens[0].text.lower()) if tokens else None
    return bool(re.fullmatch(r"n\(n([,;]n)*\)", pattern)) and (function is None or function in SIGNATURES)


@dataclass(frozen=True)
class ExpressionParser:
    """The parser of one side of the = sign, which ends at offset `end` of the formula `text`.

    Python's parser sees each number and name as a placeholder _0, _1…, which is its index in `tokens`.
    """

    text: str
    tokens: list[Token]
    end: int

    def build_tree(self) -> Node:
        """Return the expression tree of the tokens."""
        return self.convert_node(ast.parse(self.build_source(), mode="eval").body, depth=1)

    def build_source(self) -> str:
        """Return Python source for the tokens. Operands and operators must alternate, and brackets must match."""
        parts, after_value = [], False
        open_brackets: list[tuple[Token, bool]] = []  # each with whether it starts a function's arguments
        for i, token in enumerate(self.tokens):
            symbol = token.symbol
            if symbol not in ("", "(", *BINARY_SYMBOLS, *POSTFIX_SYMBOLS):
                advice = " Write sqrt(…)." if symbol == "√" else ""
                self.raise_syntax_error(token.position, f"Unexpected character {token.text!r}.{advice}")
            if symbol == "," and not (open_brackets and open_brackets[-1][1]):
                self.raise_syntax_error(token.position, "Unexpected comma. Write decimals with a point.")
            begins_value, is_call = symbol in ("", "("), False
            if begins_value and after_value:
                if self.is_implicit_product(i):
                    parts.append("*")
                elif not (is_call := symbol == "(" and self.tokens[i - 1].kind == "word"):
                    self.raise_syntax_error(token.position, "An operator, such as *, is missing.")
            if not begins_value and not after_value and symbol not in ("+", "-"):
                self.raise_syntax_error(token.position, "A number or a name is missing.")
            if symbol == "(":
                open_brackets.append((token, is_call))
                if len(open_brackets) > MAX_DEPTH:
                    self.raise_syntax_error(
                        token.position, f"Brackets are nested more than {MAX_DEPTH} deep."
                    )
            elif symbol == ")":
                if not open_brackets:
                    self.raise_syntax_error(token.position, "This bracket was never opened.")
                open_brackets.pop()
            after_value = symbol in ("", *POSTFIX_SYMBOLS)
            parts.append(symbol or f"_{i}")
        if not after_value:
            self.raise_syntax_error(self.end, "A number or a name is missing.")
        if open_brackets:
            self.raise_syntax_error(open_brackets[-1][0].position, "This bracket is never closed.")
        return " ".join(parts)

    def is_implicit_product(self, index: int) -> bool:
        """Return whether a * is implied before the token at `index`, as on both sides of π in 2πx.

        Raise `InputError` for such a product after / or ^, where readers disagree on its precedence.
        """
        for start in (index - 1, index - 2):
            if start < 0 or self.tokens[index].kind == "number":
                continue
            number, constant = self.tokens[start : start + 2]
            if number.kind == "number" and constant.kind == "word" and constant.text in PI_NAMES:
                preceding = [token.symbol for token in self.tokens[:start] if token.symbol != "-"]
                if preceding[-1:] in (["/"], ["**"]):
                    self.raise_syntax_error(
                        number.position,
                        f"The precedence of {number.text}{constant.text} after / or ^ is ambiguous. "
                        "Put the intended operand in brackets.",
                    )
                return True
        return False

    def convert_node(self, node: ast.expr, depth: int) -> Node:
        """Convert a Python AST node to an expression tree. Only the node types matched here are allowed."""
        if depth > MAX_DEPTH:
            raise InputError(f"The formula is nested more than {MAX_DEPTH} deep.")
        match node:
            case ast.BinOp(ast.Name(base), ast.Pow(), exponent):
                return self.convert_power(self.get_token(base), self.convert_node(exponent, depth + 1))
            case ast.BinOp(left, ast.Pow(), exponent):
                return Call(
                    np.power, (self.convert_node(left, depth + 1), self.convert_node(exponent, depth + 1))
                )
            case ast.BinOp(_, operator, _):
                chain_operator = CHAIN_OPERATORS[type(operator)]
                return self.convert_chain(_flatten_chain(node, chain_operator), chain_operator, depth)
            case ast.UnaryOp(ast.USub(), operand):
                return Call(np.negative, (self.convert_node(operand, depth + 1),))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.convert_node(operand, depth + 1)
            case ast.Call(ast.Name(name), arguments):
                return self.convert_call(self.get_token(name), arguments, depth)
            case ast.Compare():  # as a number: 1 if it holds, and otherwise 0
                return Call(np.where, (self.convert_comparison(node, depth + 1), Number(1.0), Number(0.0)))
            case ast.Name(name):
                return self.convert_operand(self.get_token(name))
            case ast.Constant(int(power)):  # from ² or ³
                return Number(float(power))
        raise InputError("The formula has unsupported syntax.")

    def convert_call(self, name: Token, arguments: Sequence[ast.expr], depth: int) -> Node:
        """Convert a call of the function `name`. Raise `InputError` if `arguments` do not match its signature."""
        function = self.resolve_function(name)
        count, example = SIGNATURES.get(function, (1, "x"))
        is_variadic = function in (np.minimum, np.maximum)
        if len(arguments) < count or (len(arguments) > count and not is_variadic):
            self.raise_syntax_error(
                name.position,
                f"{name.text} takes {count}{' or more' * is_variadic} argument{'s' * (count > 1)}, as in "
                f"{name.text}({example}), but got {len(arguments)}."
                + " Write decimals with a point."
                * (len(arguments) > count),
            )
        if function is np.where:
            condition, *branches = arguments
            if not isinstance(condition, ast.Compare):
                self.raise_syntax_error(
                    name.position, f"The first argument must be a comparison, as in {name.text}({example})."
                )
            nodes = [self.convert_node(branch, depth + 1) for branch in branches]
            return Call(function, (self.convert_comparison(condition, depth + 1), *nodes))
        nodes = [self.convert_node(argument, depth + max(len(arguments) - 1, 1)) for argument in arguments]
        return _fold_operands(function, nodes) if is_variadic else Call(function, tuple(nodes))

    def convert_comparison(self, node: ast.Compare, depth: int) -> Node:
        """Convert a comparison. A chain, such as a < x < b, holds if each of its comparisons does."""
        operands = [
            self.convert_node(child, depth + len(node.ops)) for child in (node.left, *node.comparators)
        ]
        comparisons: list[Node] = [
            Call(COMPARISON_OPERATORS[type(operator)], pair)
            for operator, pair in zip(node.ops, pairwise(operands), strict=True)
        ]
        return _fold_operands(np.logical_and, comparisons)

    def get_token(self, placeholder: str) -> Token:
        """Return the token that `placeholder`, such as _3, stands for."""
        return self.tokens[int(placeholder[1:])]

    def convert_chain(self, chain: Chain, chain_operator: Callable[..., Any], depth: int) -> Node:
        """Convert a sum or a product. Up to `MAX_CHAIN_LENGTH` operands associate to the left, as in Python."""
        if len(chain) > MAX_CHAIN_LENGTH:
            halves = chain[: len(chain) // 2], chain[len(chain) // 2 :]
            return Call(
                chain_operator, tuple(self.convert_chain(half, chain_operator, depth + 1) for half in halves)
            )
        operator, operand = chain[-1]
        if len(chain) > 1:
            left = self.convert_chain(chain[:-1], chain_operator, depth + 1)
            return Call(operator, (left, self.convert_node(operand, depth + 1)))
        first = self.convert_node(operand, depth)
        if operator is np.subtract:  # the second half of a split chain can start with - or /
            return Call(np.negative, (first,))
        return Call(np.divide, (Number(1.0), first)) if operator is np.divide else first

    @cached_property
    def e_tokens(self) -> dict[Token, bool]:
        """Map each unquoted token e in the formula to whether a power operator follows it, as in Euler's e^x."""
        following = [*(token.text for token in self.tokens[1:]), ""]
        return {
            token: next_text in ("^", "**")
            for token, next_text in zip(self.tokens, following, strict=True)
            if (token.kind, token.text) == ("word", "e")
        }

    def convert_power(self, base: Token, exponent: Node) -> Node:
        """Return the tree of `base` to the power `exponent`.

        A base of e is Euler's number if e is only ever raised to a power, and otherwise a name. The name e may have a
        constant exponent, as in a*(1 - e^2)/(1 + e*cos(x)). Any other is ambiguous.
        """
        if base.kind == "euler" or (base in self.e_tokens and all(self.e_tokens.values())):
            return Call(np.exp, (exponent,))
        if base in self.e_tokens and list_names(exponent):
            self.raise_syntax_error(
                next(token.position for token, is_base in self.e_tokens.items() if not is_base),
                "e is ambiguous: it could be Euler's number, as in e^(…), or a name. "
                "Write exp(1) here for Euler's number, or use another name.",
            )
        return Call(np.power, (self.convert_operand(base), exponent))

    def resolve_function(self, token: Token) -> Callable[..., Any]:
        """Return the function that `token` names, ignoring case. Raise `InputError` if there is none."""
        if token.text.lower() not in FUNCTIONS:
            self.raise_syntax_error(
                token.position,
                f"Unknown function {token.text}. For a product, write {token.text}*(…). "
                f"The functions are: {', '.join(FUNCTIONS)}.",
            )
        return FUNCTIONS[token.text.lower()]

    def convert_operand(self, token: Token) -> Node:
        """Convert `token` to a `Number` if it is a literal or a known constant, and otherwise to a `Name`."""
        if token.kind == "number":
            if not np.isfinite(float(token.text)):
                self.raise_syntax_error(token.position, "This number is too large for float64.")
            return Number(float(token.text))
        if token.kind == "euler":
            return Number(np.e)
        if token.kind == "word" and token.text in PI_NAMES:
            return Number(np.pi)
        if token.kind == "word" and token.text in RESERVED_FUNCTIONS:
            self.raise_syntax_error(
                token.position, f"{token.text} is a function, so it needs brackets, as in {token.text}(x)."
            )
        return Name(token.text)

    def raise_syntax_error(self, position: int, reason: str) -> NoReturn:
        """Raise `InputError` with `reason` and an excerpt of the formula that marks the offset `position`."""
        excerpt = f"{self.text[max(position - 24, 0) : position]}▸{self.text[position : position + 16]}"
        raise InputError(f"Syntax error in the formula at character {position + 1}, “{excerpt}”. {reason}")
