"""Lets a tool be called with or without `await`.

A plain call returns its result, and so must wait. One whose value goes on to an `await` or to
`gather` must return at once, or nothing would run side by side. This finds the second kind in the
script's text. One that it misses only runs earlier: `await` and `gather` take plain values too.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import functions

_WAITS_FOR_ARGUMENTS = {"as_completed", "create_task", "ensure_future", "gather", "wait"}
_WAITS_FOR_FIRST_ARGUMENT = {"run_until_complete", "shield", "wait_for"}
_PASSES_ITEMS_ON = {"list", "tuple", "set"}
_ADDS_TO_A_COLLECTION = {"add", "append", "extend"}

Scope = ast.AST
Variable = tuple[Scope, str]


def rewrite(script: ast.Module, script_globals: dict[str, Any]) -> ast.Module:
    flow = _Flow(script)
    for call in flow.awaited_calls():
        call.func = _wrapped(call.func, "__starting__")
    for wait in flow.awaits:
        wait.value = _wrapped(wait.value, "__awaitable__")
    script_globals.update(__starting__=functions.starting, __awaitable__=functions.awaitable)
    return script


def _wrapped(value: ast.expr, function: str) -> ast.expr:
    name = ast.copy_location(ast.Name(function, ast.Load()), value)
    return ast.copy_location(ast.Call(name, [value], []), value)


def _name_of(call: ast.Call) -> str | None:
    match call.func:
        case ast.Attribute(value=ast.Name(id="tools")):
            return None
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return None


class _Flow:
    """Where each value that is waited for may have come from."""

    def __init__(self, script: ast.Module) -> None:
        self.awaits: list[ast.Await] = []
        self._awaited: list[ast.expr] = []
        self._scopes: dict[ast.AST, list[Scope]] = {}
        self._stored: dict[Variable, list[ast.expr]] = defaultdict(list)
        self._additions: list[tuple[ast.expr, ast.expr]] = []
        unvisited: list[tuple[ast.AST, list[Scope]]] = [(script, [script])]
        while unvisited:
            node, scopes = unvisited.pop()
            self._scopes[node] = scopes
            self._note(node, scopes[0])
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
                scopes = [node, *scopes]
            unvisited.extend((child, scopes) for child in ast.iter_child_nodes(node))
        for collection, item in self._additions:
            self._values_of(collection).append(item)

    def _note(self, node: ast.AST, scope: Scope) -> None:
        match node:
            case ast.Await(value=value):
                self.awaits.append(node)
                self._awaited.append(value)
            case ast.Call(args=[first, *_]) if _name_of(node) in _WAITS_FOR_FIRST_ARGUMENT:
                self._awaited.append(first)
            case ast.Call() if _name_of(node) in _WAITS_FOR_ARGUMENTS:
                self._awaited.extend(node.args)
            case ast.Call(func=ast.Attribute(value=collection, attr=method), args=[item]):
                if method in _ADDS_TO_A_COLLECTION:
                    self._additions.append((collection, item))
            case ast.Assign(targets=[target], value=value) | ast.AugAssign(target, _, value):
                self._store(target, value, scope)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._store(target, value, scope)
            case ast.For(target=target, iter=value) | ast.comprehension(target=target, iter=value):
                self._store(target, value, scope)

    def _store(self, target: ast.expr, value: ast.expr, scope: Scope) -> None:
        match target, value:
            case ast.Name(id=name), _:
                self._stored[scope, name].append(value)
            case ast.Tuple(elts=targets), ast.Tuple(elts=values):
                for pair in zip(targets, values, strict=False):
                    self._store(*pair, scope)
            case ast.Subscript(value=collection), _:
                self._additions.append((collection, value))

    def _values_of(self, variable: ast.expr) -> list[ast.expr]:
        """What is stored in it, by the innermost scope that assigns to it."""
        if isinstance(variable, ast.Name):
            for scope in self._scopes[variable]:
                if (scope, variable.id) in self._stored:
                    return self._stored[scope, variable.id]
        return []

    def awaited_calls(self) -> Iterator[ast.Call]:
        seen, unvisited = set(), list(self._awaited)
        while unvisited:
            value = unvisited.pop()
            if value not in seen:
                seen.add(value)
                unvisited.extend(self._sources(value))
        return (value for value in seen if isinstance(value, ast.Call))

    def _sources(self, value: ast.expr) -> list[ast.expr]:
        """The expressions whose values this one is, or holds."""
        match value:
            case ast.Name():
                return self._values_of(value)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return items
            case ast.Dict(values=items):
                return items
            case ast.ListComp(elt=item) | ast.SetComp(elt=item) | ast.GeneratorExp(elt=item):
                return [item]
            case ast.Starred(value=item) | ast.DictComp(value=item):
                return [item]
            case ast.IfExp(body=one, orelse=other) | ast.BinOp(one, ast.Add(), other):
                return [one, other]
            case ast.Subscript(value=ast.Name() as collection):
                return [collection]
            case ast.Call(func=ast.Attribute(value=ast.Name() as collection, attr="values")):
                return [collection]
            case ast.Call(func=ast.Name(id=name), args=items) if name in _PASSES_ITEMS_ON:
                return items
        return []
