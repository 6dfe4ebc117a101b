"""The dialect "jinja". Jinja's own search for variables evaluates constants and knows no paths, so this has its own."""

from collections import ChainMap
from itertools import islice
from typing import NamedTuple

from jinja2 import nodes

from learngate.events.work import spend
from learngate.templates.jinja_sandbox import METHODS, SANDBOX, compiled
from learngate.templates.template import DEPTH, Template, checked_path

TOKENS = 20_000
_UNSUPPORTED = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport, nodes.Block, nodes.EvalContextModifier)


class _Value(NamedTuple):
    """What an expression stands for: the variable at `path`, if it is just that, and what it was made from."""

    path: str | None = None
    sources: tuple["_Value", ...] = ()


_Scope = ChainMap[str, _Value]


class Parser:
    """Parses the texts of one content. They share a limit, since compiling takes more than linear time in the tags."""

    def __init__(self) -> None:
        self._tokens = TOKENS

    def __call__(self, text: str) -> Template:
        allowed = self._tokens
        spend(900 + len(text) / 6 + text.count("\n") / 2)
        for _, kind, _ in islice(SANDBOX.lex(text), 2 * self._tokens + 2):
            spend(4)
            self._tokens -= kind != "whitespace"
        if self._tokens < 0:
            self._tokens = 0
            raise ValueError(f"its tags hold over {TOKENS:,} names, values and signs")
        spend((allowed - self._tokens) * 50)
        # Jinja gives every line one ending.
        tree = (SANDBOX.overlay(newline_sequence="\r\n") if "\r\n" in text else SANDBOX).parse(text)
        search = _Search()
        shows = _paths(search.visit(tree, ChainMap(), 0))
        printed = (part for node in tree.body if isinstance(node, nodes.Output) for part in node.nodes)
        literal = "".join(part.data for part in printed if isinstance(part, nodes.TemplateData))
        # The compiler copies its table of names at every branch.
        spend(sum(1 for _ in tree.find_all(nodes.If)) * len({name.name for name in tree.find_all(nodes.Name)}))
        return Template(compiled(tree), search.needs, shows & search.needs, literal=literal)


def _paths(value: _Value) -> set[str]:
    found, seen, stack = set(), set(), [value]
    while stack:
        if id(value := stack.pop()) not in seen:
            seen.add(id(value))
            found.update([value.path] if value.path else [])
            stack += value.sources
    return found


class _Search:
    """A walk that notes the variables that a tree needs. Visiting a statement gives what it may print."""

    def __init__(self) -> None:
        self.needs: set[str] = set()

    def visit(self, node: nodes.Node, scope: _Scope, depth: int) -> _Value:
        value = self._resolve(node, scope, depth + 1)
        self.needs.update([value.path] if value.path else [])
        return value

    def _all(self, children: list[nodes.Node], scope: _Scope, depth: int) -> _Value:
        return _Value(None, tuple(self.visit(child, scope, depth) for child in children))

    def _resolve(self, node: nodes.Node, scope: _Scope, depth: int) -> _Value:
        spend(len(scope.maps))
        if depth > DEPTH:
            raise ValueError(f"it nests deeper than {DEPTH} levels")
        match node:
            case _ if isinstance(node, _UNSUPPORTED):
                raise ValueError("include, import, extends, block and autoescape are not supported")
            case nodes.Filter(name=name) if name not in SANDBOX.filters:
                raise ValueError(f"there is no filter named {name}")
            case nodes.Test(name=name) if name not in SANDBOX.tests:
                raise ValueError(f"there is no test named {name}")
            case nodes.Filter(name="map", args=[nodes.Const(value=name), *_]) if name not in SANDBOX.filters:
                raise ValueError(f"there is no filter named {name}")
            case nodes.Name(name=name):
                return scope.get(name, _Value(None if name in SANDBOX.globals else checked_path(name)))
            case nodes.Call(node=nodes.Getattr(node=owner, attr="get"), args=[nodes.Const(value=key), *rest]):
                return _Value(None, (self._member(owner, key, scope, depth), self._all([*rest], scope, depth)))
            case nodes.Call(node=nodes.Getattr(node=owner, attr=method)):
                if method not in METHODS:
                    raise ValueError(f"templates may not call {method}")
                return self._all([owner, *node.iter_child_nodes(exclude=("node",))], scope, depth)
            case nodes.Call(node=nodes.Name(name=name)) if name not in scope and name not in SANDBOX.globals:
                raise ValueError(f"there is no function named {name}")
            case nodes.Getattr(node=owner, attr=key) | nodes.Getitem(node=owner, arg=nodes.Const(value=key)):
                return self._member(owner, key, scope, depth)
            case nodes.Getitem(node=owner, arg=key) if not isinstance(key, nodes.Slice):
                self.visit(key, scope, depth)
                return self._member(owner, None, scope, depth)
            case nodes.If():
                return self._branches(node, scope, depth)
            case nodes.CondExpr(test=test):
                self.visit(test, scope, depth)
                return self._all([*node.iter_child_nodes(exclude=("test",))], scope, depth)
            case nodes.For():
                items = self.visit(node.iter, scope, depth)
                item = _Value(items.path and checked_path(f"{items.path}[]"), (items,))
                inner = scope.new_child({"loop": _Value()} | _bound(node.target, item))
                self._all([node.test] if node.test else [], inner, depth)
                return _Value(None, (self._all(node.body, inner, depth), self._all(node.else_, scope, depth)))
            case nodes.Assign():
                scope.update(_bound(node.target, self.visit(node.node, scope, depth)))
            case nodes.AssignBlock():
                body = self._all([*node.iter_child_nodes(exclude=("target",))], scope.new_child(), depth)
                scope.update(_bound(node.target, body))
            case nodes.With():
                inner = scope.new_child()
                for target, given in zip(node.targets, node.values, strict=True):
                    inner.update(_bound(target, self.visit(given, scope, depth)))
                return self._all(node.body, inner, depth)
            case nodes.Macro() | nodes.CallBlock():
                own = [node.name] if isinstance(node, nodes.Macro) else []
                names = [*own, "caller", "varargs", "kwargs", *(each.name for each in node.args)]
                inner = scope.new_child(dict.fromkeys(names, _Value()))
                body = self._all([*node.iter_child_nodes(exclude=("args",))], inner, depth)
                scope.update(dict.fromkeys(own, body))
                return _Value() if own else body
            case _:
                return self._all([*node.iter_child_nodes()], scope, depth)
        return _Value()

    def _member(self, owner: nodes.Node, key: object, scope: _Scope, depth: int) -> _Value:
        if isinstance(key, str) and key.startswith("__"):
            raise ValueError("it reads an attribute that is internal to Python")
        whole = self._resolve(owner, scope, depth + 1)
        step = "[]" if key is None else f".{key}" if isinstance(key, str) else f"[{key}]"
        return _Value(whole.path and checked_path(whole.path + step), whole.sources)

    def _branches(self, node: nodes.If, scope: _Scope, depth: int) -> _Value:
        """What an `if` may print. A branch that a literal test rules out prints nothing."""
        printed, is_open = [], True
        assigned: dict[str, list[_Value]] = {}
        for test, body in [*((each.test, each.body) for each in (node, *node.elif_)), (nodes.Const(True), node.else_)]:
            self.visit(test, scope, depth)
            value = self._all(body, inner := scope.new_child(), depth)
            known = bool(test.value) if isinstance(test, nodes.Const) else None
            if is_open and known is not False:
                printed.append(value)
                for name, given in inner.maps[0].items():
                    assigned.setdefault(name, []).append(given)
            is_open = is_open and not known
        for name, values in assigned.items():
            # Where some branch does not set a name, it keeps the value that it had.
            kept = [scope.get(name, _Value(name))] if len(values) < len(printed) else []
            scope[name] = _Value(kept[0].path if kept else None, (*values, *kept))
        return _Value(None, tuple(printed))


def _bound(target: nodes.Node, value: _Value) -> dict[str, _Value]:
    if isinstance(target, nodes.Name):
        return {target.name: value}
    return {name.name: _Value(None, (value,)) for name in target.find_all(nodes.Name)}
