"""Lets a tool be called with or without `await`.

A plain call returns its result, and so must wait. One whose value is only ever awaited or gathered
must return at once, or nothing would run side by side. This finds the second kind in the script's
text. Any doubt leaves a call plain, which is safe: `await` and `gather` take plain values too.
"""

import ast
import enum
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from functions import starting, starting_a_tool
from gathering import awaitable, gathering_later, given_one_by_one
from variables import Definition, Variables

Wrapper = Callable[[Any], Any]

_WAITS_FOR_MANY = {"as_completed", "gather", "wait"}
_WAITS_FOR_ONE = {"create_task", "ensure_future", "shield", "wait_for"}


class Use(enum.IntEnum):
    """Of several uses, the greatest decides."""

    NONE = 0
    AWAITED = 1
    # As in `gather(f())`, where `f` may as well return a list of calls.
    GATHERED_ALONE = 2
    OTHER = 3


def rewrite(script: ast.Module, script_globals: dict[str, Any]) -> ast.Module:
    variables = Variables(script)
    flow = _Flow(variables)
    calls = [node for node in variables.parents if isinstance(node, ast.Call)]
    wrappers = [(call, list(flow.wrappers_for(call))) for call in calls]
    for call, functions in wrappers:
        for function in functions:
            call.func = _wrapped(call.func, function, script_globals)
    for node in variables.parents:
        if isinstance(node, ast.Await):
            node.value = _wrapped(node.value, awaitable, script_globals)
    return script


def _wrapped(value: ast.expr, wrapper: Wrapper, script_globals: dict[str, Any]) -> ast.expr:
    """`WRAPPER(VALUE)`."""
    name = f"__{wrapper.__name__}__"
    script_globals[name] = wrapper
    function = ast.copy_location(ast.Name(name, ast.Load()), value)
    return ast.copy_location(ast.Call(function, [value], []), value)


class _Flow:
    """Follows a value to its uses. `depth` counts the lists or dicts that are around it."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._known: dict[tuple[Definition, int], Use] = {}

    def wrappers_for(self, call: ast.Call) -> Iterator[Wrapper]:
        use, is_gather = self._use(call, 0), self._name_of(call) == "gather"
        if use == Use.AWAITED:
            yield gathering_later if is_gather else starting
        if use == Use.GATHERED_ALONE:
            yield starting_a_tool
        if is_gather and any(isinstance(argument, ast.Starred) for argument in call.args):
            yield given_one_by_one

    def _name_of(self, call: ast.Call) -> str | None:
        """Unless it is a tool, or the script's own function."""
        match call.func:
            case ast.Attribute(value=ast.Name(id="tools")):
                return None
            case ast.Name(id=name) | ast.Attribute(attr=name):
                return None if name in self._variables.functions else name
        return None

    def _use(self, value: ast.AST, depth: int) -> Use:
        parent = self._variables.parents[value]
        match parent:
            case ast.Await() if depth == 0:
                return Use.AWAITED
            case ast.Call(args=arguments) if value in arguments:
                return self._use_as_argument(parent, arguments.index(value), depth)
            case ast.List() | ast.Tuple() | ast.Set():
                return self._use_as_item(parent, value, depth)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                return self._use(parent, depth + 1)
            case ast.Dict(values=items) if value in items:
                return self._use(parent, depth + 1)
            case ast.DictComp(value=item) | ast.IfExp(body=item) if item is value:
                return self._use(parent, depth + isinstance(parent, ast.DictComp))
            case ast.IfExp(orelse=item) if item is value:
                return self._use(parent, depth)
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) if target is not value:
                return self._use_once_stored(target, depth)
        return self._use_of_collection(parent, value, depth) if depth > 0 else Use.OTHER

    def _use_as_argument(self, call: ast.Call, position: int, depth: int) -> Use:
        name = self._name_of(call)
        is_alone = len(call.args) == 1 and not isinstance(call.args[0], ast.Starred)
        if name == "gather" and depth == 0:
            may_be_a_list = is_alone and isinstance(call.func, ast.Name)
            return Use.GATHERED_ALONE if may_be_a_list else Use.AWAITED
        if name in _WAITS_FOR_MANY and depth == 1 and is_alone:
            return Use.AWAITED
        if name in _WAITS_FOR_ONE and depth == position == 0:
            return Use.AWAITED
        match call.func:
            case ast.Attribute(value=collection, attr="append" | "add"):
                return self._uses(self._variables.definitions(collection), depth + 1)
            case ast.Attribute(value=collection, attr="extend") if depth > 0:
                return self._uses(self._variables.definitions(collection), depth)
            case ast.Name(id="list" | "tuple" | "set") if depth > 0:
                return self._use(call, depth)
            case ast.Name(id="len") if depth > 0:
                return Use.NONE
            case ast.Name(id=own) if own in self._variables.functions:
                parameters = self._variables.functions[own].args.args
                return self._uses(parameters[position : position + 1], depth)
        return Use.OTHER

    def _use_as_item(self, items: ast.List | ast.Tuple | ast.Set, value: Any, depth: int) -> Use:
        match self._variables.parents[items]:
            case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == len(items.elts):
                if value in items.elts and targets is not items.elts:
                    return self._use_once_stored(targets[items.elts.index(value)], depth)
        return self._use(items, depth + 1)

    def _use_of_collection(self, parent: ast.AST, value: ast.AST, depth: int) -> Use:
        match parent, self._variables.parents.get(parent):
            case ast.Starred() | ast.Subscript(
                ctx=ast.Load(), slice=ast.Name() | ast.Constant()
            ), _:
                return self._use(parent, depth - 1)
            case ast.BinOp(op=ast.Add()) | ast.Subscript(ctx=ast.Load(), slice=ast.Slice()), _:
                return self._use(parent, depth)
            case ast.AugAssign(target=target), _ if target is not value:
                return self._uses(self._variables.definitions(target), depth)
            case ast.For(target=target) | ast.comprehension(target=target), _:
                return self._use_once_stored(target, depth - 1)
            case ast.Attribute(attr="values"), ast.Call() as call:
                return self._use(call, depth)
            case ast.Attribute(attr="items"), ast.Call() as call:
                match getattr(self._variables.parents[call], "target", None):
                    case ast.Tuple(elts=[_, target]):
                        return self._use_once_stored(target, depth - 1)
            case ast.Attribute(attr="add" | "append" | "extend" | "keys"), _:
                return Use.NONE
            case ast.Subscript(ctx=ast.Store()) | ast.AugAssign(), _:
                return Use.NONE
            case ast.If() | ast.IfExp() | ast.While() | ast.UnaryOp(op=ast.Not()), _:
                return Use.NONE
        return Use.OTHER

    def _use_once_stored(self, target: ast.expr, depth: int) -> Use:
        match target:
            case ast.Name():
                return self._uses([target], depth)
            case ast.Subscript(value=collection):
                return self._uses(self._variables.definitions(collection), depth + 1)
        return Use.OTHER

    def _uses(self, definitions: Iterable[Definition], depth: int) -> Use:
        uses = [self._use_of_variable(definition, depth) for definition in definitions]
        return max(uses, default=Use.OTHER)

    def _use_of_variable(self, definition: Definition, depth: int) -> Use:
        # No call is waited for from so deep, and a list that is put in itself must end somewhere.
        if depth > 2:
            return Use.OTHER
        if (definition, depth) not in self._known:
            self._known[definition, depth] = Use.OTHER
            reads = self._variables.reads[definition]
            match self._variables.parents[definition]:
                case ast.Assign(value=ast.Dict() | ast.DictComp()):
                    reads = [read for read in reads if not self._is_iterated(read)]
            uses = [self._use(read, depth) for read in reads]
            self._known[definition, depth] = max(uses, default=Use.NONE)
        return self._known[definition, depth]

    def _is_iterated(self, read: ast.Name) -> bool:
        """Of a dict, that gives only the keys."""
        match self._variables.parents[read]:
            case ast.For() | ast.comprehension():
                return True
            case ast.Call(func=ast.Name(id="enumerate" | "list" | "sorted" | "zip")):
                return True
        return False
