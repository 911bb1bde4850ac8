"""What `!alias.scope`, `!noalias` and `!tbaa` nodes say. Drawing conclusions is up to the caller.

Scopes, domains and types are identified by their metadata numbers.
"""

from typing import final

from scheduler_core.ir.lexer import integer_literal
from scheduler_core.ir.metadata import Metadata, node_number, string_value


@final
class TbaaType:
    """A node of the type DAG. A root has no fields; a scalar's one field is its parent."""

    def __init__(self, number: int, name: str, fields: list[tuple[int, "TbaaType"]]) -> None:
        self.number = number
        self.name = name
        self.fields = fields  # (offset, type), by rising offset


@final
class AliasMetadata:
    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata
        self._scope_lists: dict[int, dict[int, frozenset[int]]] = {}
        self._tags: dict[int, TbaaType | None] = {}
        self._types: dict[int, TbaaType | None] = {}

    def scopes(self, number: int) -> dict[int, frozenset[int]]:
        """The scopes of a list, by domain. Empty if the list is missing or malformed."""
        if number not in self._scope_lists:
            self._scope_lists[number] = self._read_scopes(number)
        return self._scope_lists[number]

    def access_type(self, number: int) -> TbaaType | None:
        """The type that a tag accesses. None if it is missing, malformed or in the sized format."""
        if number not in self._tags:
            self._tags[number] = self._read_tag(number)
        return self._tags[number]

    def _read_scopes(self, number: int) -> dict[int, frozenset[int]]:
        domains: dict[int, set[int]] = {}
        for reference in self._metadata.elements(number):
            scope = node_number(reference)
            elements = self._metadata.elements(scope)
            domain = node_number(elements[1]) if len(elements) > 1 else -1
            if domain < 0:
                return {}  # part of a list would claim more than the whole
            domains.setdefault(domain, set()).add(scope)
        return {domain: frozenset(scopes) for domain, scopes in domains.items()}

    def _read_tag(self, number: int) -> TbaaType | None:
        elements = self._metadata.elements(number)
        if len(elements) < 3:
            return None
        base = self._type(node_number(elements[0]))
        if base is None or integer_literal(elements[2]) is None:
            return None
        return self._type(node_number(elements[1]))

    def _type(self, number: int) -> TbaaType | None:
        if number not in self._types:
            self._types[number] = None  # a cycle makes the type malformed
            self._types[number] = self._read_type(number)
        return self._types[number]

    def _read_type(self, number: int) -> TbaaType | None:
        elements = self._metadata.elements(number)
        if not elements or not elements[0].startswith('!"'):
            return None
        fields: list[tuple[int, TbaaType]] = []
        for position in range(1, len(elements), 2):
            member = self._type(node_number(elements[position]))
            offset = integer_literal(elements[position + 1]) if position + 1 < len(elements) else 0
            if member is None or offset is None:
                return None
            fields.append((offset, member))
        return TbaaType(number, string_value(elements[0]), fields)
