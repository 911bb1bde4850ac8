"""What MIR is known to lose and no repair can restore. llc then makes wrong code in silence."""

import re
from typing import Final

from scheduler_core.ir.module import IrModule
from scheduler_core.mir.fences import FenceScopes
from scheduler_core.mir.module import MirModule
from scheduler_core.mir.user_sgprs import undeclarable_user_sgprs
from scheduler_core.results import WARNING
from scheduler_core.shard.syntax import NAME, SYMBOL

_UNFIT: Final = f"{WARNING}do not run code made from this MIR: "
_NAMED_BARRIER: Final = 'target("amdgcn.named.barrier"'
_LDS_VARIABLE: Final = re.compile(rf"^(@{NAME}) = [a-z_ ]*addrspace\(3\) global (.*)", re.MULTILINE)
_TYPE: Final = re.compile(rf"^(%{NAME}) = type (.*)", re.MULTILINE)


def unfit_note(causes: list[str]) -> str:
    return _UNFIT + "; ".join(causes)


def is_unfit_note(note: str) -> bool:
    return note.startswith(_UNFIT)


def known_losses(module: MirModule) -> dict[str, list[str]]:
    """By function, each as a clause. The module need not be repaired yet."""
    losses: dict[str, list[str]] = {}
    for name in FenceScopes(module).unknown:
        cause = "its fences do not match those of its IR, so their scopes are unknown"
        losses.setdefault(name, []).append(cause)
    for name in _users_of_named_barriers(module):
        losses.setdefault(name, []).append("MIR loses the count of its named barriers")
    for document in module.documents:
        if undeclarable_user_sgprs(document.text):
            cause = "this LLVM's MIR loses its user_sgpr_count, with any preloaded arguments"
            losses.setdefault(document.name, []).append(cause)
    return losses


def _users_of_named_barriers(module: MirModule) -> list[str]:
    if _NAMED_BARRIER not in module.header:
        return []
    ir_text = module.ir_text()
    marks = [_NAMED_BARRIER]
    types = dict(_TYPE.findall(ir_text))
    while holders := [name for name in types if any(mark in types[name] for mark in marks)]:
        marks += holders
        types = {name: members for name, members in types.items() if name not in holders}
    barriers = {
        token
        for token, rest in _LDS_VARIABLE.findall(ir_text)
        if any(mark in rest for mark in marks)
    }
    return [
        function.name
        for function in IrModule(ir_text).definitions()
        if not barriers.isdisjoint(SYMBOL.findall("\n".join(function.text.body or [])))
    ]
