"""The costs of one function's own instructions. Loops carry no weight."""

from typing import Final, final

from scheduler_core.analysis.hints.addresses import Address, Addresses, is_global
from scheduler_core.analysis.hints.addressing import offset_folds
from scheduler_core.ir import body as kinds
from scheduler_core.ir.analysis.gep import displacement
from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.instructions import Instruction, Operand
from scheduler_core.ir.layout import LDS, wrap_signed
from scheduler_core.ir.lexer import symbol_name
from scheduler_core.ir.module import IrModule
from scheduler_core.ir.types import ARRAY, STRUCT, UNSIZED, IrType
from scheduler_core.target.processors import Subtarget

_DENSE_PERCENT: Final = 50
_MEMORY_INTRINSICS: Final = ("@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset.")


@final
class OwnCosts:
    """Calls to defined functions cost nothing here: their callees' costs are added later."""

    def __init__(
        self, module: IrModule, function: IrFunction, target: Subtarget, stride_bytes: int
    ) -> None:
        self.instructions = 0
        self.memory = 0
        self.indirect = 0
        self.large_stride = 0
        self.dense_block = False
        self.callees: list[str] = []  # once for each call
        self._module = module
        self._target = target
        self._stride_bytes = stride_bytes
        self._body = function.body()
        self._addresses = Addresses(module, self._body)
        self._last_access: Address | None = None
        start = 0
        for end in self._body.block_ends:
            self._count_block(start, end)
            start = end

    def _count_block(self, start: int, end: int) -> None:
        self._last_access = None
        global_loads: dict[str, int] = {}
        for number in range(start, end):
            kind = self._body.kinds[number]
            if kind == kinds.CALL:
                self._count_call(number)
            elif kind == kinds.GEP:
                self.instructions += 0 if self._folds(number) else 1
            elif kind == kinds.ACCESS and (access := self._body.instruction(number)).operands:
                pointer = access.operands[1 if access.opcode == "store" else 0]
                dwords = _dwords(_accessed_type(access))
                self._count_access(pointer, dwords)
                if access.opcode == "load" and is_global(pointer):
                    global_loads[self._body.result(number)] = dwords
            else:
                self.instructions += 1
        if global_loads and not self.dense_block:
            self.dense_block = self._is_dense(global_loads, start, end)

    def _count_call(self, number: int) -> None:
        callee = self._body.callee(number)
        if callee.startswith("@llvm."):
            if callee.startswith(_MEMORY_INTRINSICS):
                arguments = self._body.instruction(number).operands
                if arguments:
                    self._count_access(arguments[0], 1)
                    return
        elif self._module.defines(symbol_name(callee)):
            self.callees.append(symbol_name(callee))
            return
        self.instructions += 1

    def _count_access(self, pointer: Operand, dwords: int) -> None:
        self.instructions += dwords
        self.memory += dwords
        if is_global(pointer) and self._addresses.comes_from_global_load(pointer.value):
            self.indirect += dwords
        if pointer.type.address_space == LDS:
            return
        last = self._last_access
        address = self._last_access = self._split(pointer.value, pointer.type)
        if last is None or last.base != address.base:
            return
        if abs(address.offset - last.offset) > self._stride_bytes:
            self.large_stride += dwords

    def _folds(self, number: int) -> bool:
        gep = self._body.instruction(number)
        address = self._split(self._body.result(number), gep.type)
        if address.base.startswith("@"):
            return False
        if address.offset == 0:
            return True
        moved = displacement(gep)
        sub_dword = moved is not None and _is_sub_dword(moved.type)
        return offset_folds(self._target, gep.type.address_space, address.offset, sub_dword)

    def _split(self, pointer: str, type: IrType) -> Address:
        address = self._addresses.split(pointer)
        bits = self._module.layout.pointer(type.address_space).index_bits
        return Address(address.base, wrap_signed(address.offset, bits))

    def _is_dense(self, global_loads: dict[str, int], start: int, end: int) -> bool:
        """Whether the loads that this block also waits for outweigh half of its instructions."""
        if sum(global_loads.values()) * 100 // (end - start) <= _DENSE_PERCENT:
            return False
        used = 0
        for number in range(start, end):
            for name in self._body.mentioned(number):
                used += global_loads.pop(name, 0)
        return used * 100 // (end - start) > _DENSE_PERCENT


def _accessed_type(access: Instruction) -> IrType:
    if access.opcode == "load":
        return access.type
    return access.operands[0 if access.opcode == "store" else 1].type


def _dwords(type: IrType) -> int:
    """The size of an access. As in LLVM, pointers and aggregates count as nothing."""
    return (type.bits + 31) // 32 if type.address_space < 0 else 0


def _is_sub_dword(type: IrType) -> bool:
    if type.kind in (ARRAY, STRUCT):
        return type.size < 4
    return type.kind != UNSIZED and type.bits <= 24
