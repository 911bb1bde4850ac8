"""What MIR is known to lose and no repair can restore. llc then makes wrong code in silence."""

from typing import Final

from scheduler_core.ir.analysis.symbols import SymbolGraph
from scheduler_core.mir.module import MirModule
from scheduler_core.mir.resume.fences import FenceScopes
from scheduler_core.mir.resume.user_sgprs import undeclarable_user_sgprs

_NAMED_BARRIER: Final = 'target("amdgcn.named.barrier"'


def known_losses(module: MirModule) -> dict[str, list[str]]:
    """What each function loses, each loss as a clause. The module need not be repaired yet."""
    losses: dict[str, list[str]] = {}
    for name in FenceScopes(module).unknown:
        cause = "its fences do not match those of its IR, so their scopes are unknown"
        losses.setdefault(name, []).append(cause)
    for name in _users_of_named_barriers(module):
        losses.setdefault(name, []).append("MIR loses the count of its named barriers")
    for document in module.documents:
        if undeclarable_user_sgprs(document.key_text()):
            cause = "this LLVM's MIR loses its user_sgpr_count, with any preloaded arguments"
            losses.setdefault(document.name, []).append(cause)
    return losses


def _users_of_named_barriers(module: MirModule) -> list[str]:
    if _NAMED_BARRIER not in module.header:
        return []
    graph = SymbolGraph(module.ir().index)
    holders = {_NAMED_BARRIER}  # the type itself, and the named types that contain it
    for _ in graph.index.types:
        types = graph.index.types.items()
        holders |= {name for name, line in types if any(each in line for each in holders)}
    barriers = {
        number
        for number, symbol in enumerate(graph.symbols)
        if symbol.signature is None and any(each in graph.text_of(symbol) for each in holders)
    }
    functions = [symbol for symbol in graph.symbols if symbol.signature]
    return [symbol.name for symbol in functions if not barriers.isdisjoint(symbol.uses)]
