"""What each symbol needs beside it in order to compile as it does in the whole module.

The answer is a graph: an edge says "wherever this is, that must be too". Functions that need each
other form one strongly connected component, and that is a unit. A coupling among many functions
goes through one extra node, a hub, so the graph stays linear in the size of the module.
"""

import re
from typing import Final, final

from scheduler_core.ir.analysis.symbols import Symbol, SymbolGraph
from scheduler_core.ir.syntax import NAME
from scheduler_core.shard.linkage import is_emitted_variable, is_unique_variable
from scheduler_core.support.graph_walks import reachable, reverse

_LDS_VARIABLE: Final = re.compile(rf"@{NAME} = [a-z_() ]*addrspace\(3\) ")
_NO_KERNEL_ID: Final = '"amdgpu-no-lds-kernel-id"'
# In lowered IR, these kernels run the functions of these lists.
_LIST_KERNELS: Final = {
    "@llvm.global_ctors": "@amdgcn.device.init",
    "@llvm.global_dtors": "@amdgcn.device.fini",
}


@final
class DependencyGraph:
    """Nodes are the symbols' numbers, followed by the hubs.

    `allocating` says that the shards will go on to register allocation, and `emitting` that their
    code will be kept. `lowered` says that LLVM's module passes have already run, as they have on
    the IR inside MIR.
    """

    def __init__(self, graph: SymbolGraph, allocating: bool, emitting: bool, lowered: bool) -> None:
        self._graph = graph
        self._symbols = graph.symbols
        self._functions = [n for n, symbol in enumerate(graph.symbols) if symbol.signature]
        self.edges: list[list[int]] = [list(symbol.uses) for symbol in graph.symbols]
        self.solitary = -1  # a hub whose unit must share its shard with no other
        self.stay_local: set[int] = set()  # a shard must not carry these under another linkage
        if emitting:
            self._adopt_orphans()
        if not lowered:
            self._couple_printf()
            self._couple_lds()
        if allocating:
            self._couple_unknown_calls()
        if emitting:
            self._couple_variables()

    def _hub(self, needed_by: list[int], needs: list[int]) -> int:
        hub = len(self.edges)
        self.edges.append(list(needs))
        for node in needed_by:
            self.edges[node].append(hub)
        return hub

    def _reaching(self, nodes: list[int]) -> list[int]:
        """The functions that need any of these nodes, directly or not."""
        found = reachable(reverse(self.edges), nodes)
        return [function for function in self._functions if function in found]

    def _adopt_orphans(self) -> None:
        """Variables, aliases and constructor lists that no function uses still belong in the code.

        Each goes with the functions that it names, or else with the module's first kernel.
        """
        symbols = self._symbols
        compiled = [n for n in self._functions if symbols[n].is_compiled()]
        needed = reachable(self.edges, compiled)
        hosts = sorted(compiled, key=lambda n: (not symbols[n].is_kernel(), symbols[n].is_local()))
        data_edges = [[] if symbol.signature else symbol.uses for symbol in symbols]
        for number, symbol in enumerate(symbols):
            if (
                number not in needed
                and not symbol.signature
                and is_emitted_variable(self._graph.text_of(symbol))
            ):
                named = [n for n in reachable(data_edges, [number]) if symbols[n].is_compiled()]
                for function in named or hosts[:1]:
                    self.edges[function].append(number)
                if _LIST_KERNELS.get(symbol.token, "") in self._graph.ids:
                    self.edges[number].append(self._graph.ids[_LIST_KERNELS[symbol.token]])

    def _couple_variables(self) -> None:
        """Ties each variable to all that needs it.

        Two shards must not both define a variable: a `static` one would link as two. So whatever
        needs one, directly or not, goes wherever it goes.
        """
        unique = [
            n
            for n, each in enumerate(self._symbols)
            if not each.signature and is_unique_variable(self._graph.text_of(each))
        ]
        needed = reachable(
            self.edges, [n for n in self._functions if self._symbols[n].is_compiled()]
        )
        users = reverse([uses if n in needed else [] for n, uses in enumerate(self.edges)])
        for node in reachable(users, unique):
            self.edges[node] += users[node]

    def _couple_printf(self) -> None:
        """Keeps the callers of OpenCL's `printf` together: its strings are numbered by module."""
        printf = self._graph.ids.get("@printf", -1)
        if printf >= 0 and self._symbols[printf].signature is None:
            callers = [n for n in self._functions if printf in self._symbols[n].uses]
            self._hub(callers, callers)

    def _couple_lds(self) -> None:
        """Keeps the users of shared LDS together.

        LDS that any non-kernel function uses gets one layout for the whole module.
        """
        variables = {n for n, symbol in enumerate(self._symbols) if self._is_unplaced_lds(symbol)}
        users = [
            n
            for n in self._functions
            if not self._symbols[n].is_kernel() and not variables.isdisjoint(self._symbols[n].uses)
        ]
        if not users:
            return
        shared = sorted({use for n in users for use in self._symbols[n].uses if use in variables})
        targets = [n for n in self._reaching(users) if self._symbols[n].address_taken]
        if targets:
            self._hub([n for n in self._functions if self._symbols[n].calls_anything], targets)
        kernels = [n for n in self._reaching(shared) if self._symbols[n].is_kernel()]
        members = users + kernels
        if self._may_use_lookup_table(shared, kernels):
            # Such a kernel passes its id to all that it may call, asked for or not.
            called = sorted(reachable(self._graph.callees, kernels))
            members += self._declining_kernel_id(called)
            if any(self._symbols[n].calls_anything for n in called):
                self._follow_kernel_id(users[0])
        self._hub(members, members)

    def _is_unplaced_lds(self, symbol: Symbol) -> bool:
        if _LDS_VARIABLE.match(self._graph.text, symbol.start, symbol.end) is None:
            return False
        return "!absolute_symbol" not in self._graph.text_of(symbol)

    def _may_use_lookup_table(self, variables: list[int], kernels: list[int]) -> bool:
        if len(variables) > 1 and len(kernels) > 1:
            return True
        return any(" external " in self._graph.text_of(self._symbols[n]) for n in variables)

    def _declining_kernel_id(self, functions: list[int]) -> list[int]:
        return [
            n for n in functions if _NO_KERNEL_ID in self._graph.attributes_of(self._symbols[n])
        ]

    def _follow_kernel_id(self, lds_user: int) -> None:
        """Ties the callers that must pass on the kernel's id to a user of LDS.

        After a call to anywhere, every visible function gets the id, and must hand it on. That
        changes calls and nothing else. So callers carry the LDS unit without joining it, and a
        library of leaves stays divisible.
        """
        symbols = self._symbols
        callable_ = [n for n in self._functions if not symbols[n].is_kernel()]
        declining = set(self._declining_kernel_id(callable_))
        callers = [
            n
            for n in self._functions
            if not declining.isdisjoint(symbols[n].callees)
            or (n in declining and _makes_calls(symbols[n]))
        ]
        self._hub(callers, [lds_user])
        self.stay_local = {n for n in declining if not symbols[n].is_visible()}

    def _couple_unknown_calls(self) -> None:
        """Ties callers of unknown code to the functions that they may be charged for.

        A call to unknown code is charged the registers of the module's largest function.
        """
        callers = [
            n
            for n in self._functions
            if self._symbols[n].calls_indirectly or self._symbols[n].calls_declaration
        ]
        if not callers:
            return
        compiled = [n for n in self._functions if self._symbols[n].is_compiled()]
        members = [n for n in self._reaching(callers) if self._symbols[n].is_compiled()]
        # Without a kernel no descriptor holds that charge, and a library stays divisible.
        charged: list[int] = []
        if any(self._symbols[n].is_kernel() for n in members):
            charged = [n for n in compiled if not self._symbols[n].is_kernel()]
        self.solitary = self._hub(members, members + charged)


def _makes_calls(symbol: Symbol) -> bool:
    return len(symbol.callees) > 0 or symbol.calls_indirectly or symbol.calls_declaration
