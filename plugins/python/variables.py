"""Which reads of a script's variables belong to which assignment."""

import ast
from collections import defaultdict
from collections.abc import Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

# A name that is assigned to, or a parameter.
Definition = ast.Name | ast.arg


class Variables:
    """A read belongs to each assignment that can be the last before it."""

    def __init__(self, script: ast.Module) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.functions: dict[str, ast.FunctionDef | ast.AsyncFunctionDef] = {}
        self.reads: dict[Definition, list[ast.Name]] = defaultdict(list)
        self._by_read: dict[ast.AST, list[Definition]] = {}
        self._by_name: dict[tuple[ast.AST, str], list[Definition]] = defaultdict(list)
        reads = []
        # Each node comes after its parent.
        for node in ast.walk(script):
            self.parents.update((child, node) for child in ast.iter_child_nodes(node))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self.functions[node.name] = node
            elif isinstance(node, ast.arg):
                self._by_name[self._scope(node), node.arg].append(node)
            elif isinstance(node, ast.Name) and self._is_read(node):
                reads.append(node)
            elif isinstance(node, ast.Name):
                self._by_name[self._scope(node), node.id].append(node)
        for read in reads:
            self._by_read[read] = self._find_definitions(read)
            for definition in self._by_read[read]:
                self.reads[definition].append(read)

    def definitions(self, read: ast.AST) -> list[Definition]:
        return self._by_read.get(read, [])

    def _is_read(self, name: ast.Name) -> bool:
        return isinstance(name.ctx, ast.Load) or isinstance(self.parents[name], ast.AugAssign)

    def _scope(self, node: ast.AST) -> ast.AST:
        scopes = (ast.Module, *_FUNCTIONS, *_COMPREHENSIONS)
        return next(each for each in self._around(node) if isinstance(each, scopes))

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def _find_definitions(self, read: ast.Name) -> list[Definition]:
        scope, runs_later = self._scope(read), False
        while (scope, read.id) not in self._by_name and not isinstance(scope, ast.Module):
            runs_later |= isinstance(scope, _FUNCTIONS)
            scope = self._scope(scope)
        found = self._by_name.get((scope, read.id), [])
        above = [each for each in found if self._end(each) <= (read.lineno, read.col_offset)]
        if runs_later or not above:
            return found
        possible = []
        for definition in sorted(above, key=self._end, reverse=True):
            possible.append(definition)
            statement = next(s for s in self._around(definition) if isinstance(s, ast.stmt))
            # Unless it is in a branch that has ended, it hides the earlier ones.
            if self.parents[statement] in self._around(read):
                break
        return possible

    def _end(self, definition: Definition) -> tuple[int, int]:
        """In `x = f(x)`, the read comes before the assignment."""
        parent = self.parents[definition]
        whole = parent if isinstance(parent, ast.Assign | ast.AnnAssign) else definition
        return whole.end_lineno or 0, whole.end_col_offset or 0
