"""Runs accesses to memory on symbolic values.

Memory itself is not modelled. A load's value is a term that names that one load: its address, its
epoch, and how many accesses to the very same address came before it in that epoch. A store is an
event with the same parts and a value. Barriers, cache operations and atomics start a new epoch. So
no access can pass one of those, or a store to its own address, unnoticed. Wide accesses count word
by word, since compilers merge them.
"""

import re
from functools import cache
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.asm.operands import integer_in
from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.mnemonics import LDS, SMEM, Opcode
from scheduler_core.final_code.operands import INTEGER, M0, M0_BIT, Operand
from scheduler_core.final_code.proof.places import EPOCH
from scheduler_core.final_code.proof.terms import FALSE, TRUE, Term, Terms
from scheduler_core.final_code.proof.wave import Wave

_WORDS: Final = re.compile(r"_(?:dword(?:x\d+)?|b(?:32|64|96|128|256|512))$")
_SMALL: Final = re.compile(r"_(?:d16_(?:hi_)?)?(?:[us]?(byte|short)|[uib](8|16))(?:_d16(?:_hi)?)?$")
_IRREGULAR: Final = re.compile(r"_tr\d*(?:_|$)|format|addtid|block|image_|_lds|tensor_|src2")
_MOVES: Final = re.compile("load|store|read|write|sample|gather|get_res|get_lod")
_EXCHANGES: Final = ("ds_bpermute", "ds_permute", "ds_swizzle")
_OFFSETS: Final = ("offset", "offset0", "offset1")


@final
class _Form:
    def __init__(self, opcode: Opcode) -> None:
        name = opcode.name
        self.memory = "s_buffer" if name.startswith("s_buffer") else name.partition("_")[0]
        small = _SMALL.search(name)
        self.bytes: i64 = (1 if (small[1] or small[2]) in ("byte", "8") else 2) if small else 4
        # Otherwise the whole access is one opaque operation.
        self.is_regular = bool(small or _WORDS.search(name)) and not _IRREGULAR.search(name)
        is_signed = re.search(r"_(?:sbyte|sshort|i8|i16)", name) is not None
        self.piece = f"load {self.bytes} {'signed' if is_signed else ''}"
        self.is_ordering = opcode.is_atomic or not _MOVES.search(name)
        self.half: i64 = -1 if "d16" not in name else 1 if "_hi" in name else 0
        self.has_two_addresses = re.match(r"ds_(?:read2|write2|\w+_2addr)", name) is not None
        self.stride: i64 = 64 if "st64" in name or "stride64" in name else 1
        self.has_data_first = self.memory in ("buffer", "tbuffer", "image") or opcode.unit == SMEM


@cache
def _form_of(opcode: Opcode) -> _Form:
    return _Form(opcode)


def scalar_load(terms: Terms, low: Term, high: Term, offset: i64) -> Term:
    """A word of memory that does not change while the kernel runs."""
    return terms.apply(terms.apply(terms.name("constant"), low, high), terms.constant(offset))


def run_access(wave: Wave, instruction: Instruction) -> None:
    opcode = instruction.opcode
    form = _form_of(opcode)
    if "prefetch" in opcode.name or opcode.name == "ds_nop":
        return
    if instruction.is_spill:
        _spill(wave, instruction, form)
    elif opcode.name.startswith(_EXCHANGES):
        wave.write_words(instruction.results[0], _opaque(wave, instruction, wave.active))
    elif form.is_ordering:
        _ordering(wave, instruction)
    elif opcode.unit == SMEM and _reads_constant(instruction, form):
        _read_constant(wave, instruction)
    elif form.is_regular and not instruction.is_copy_to_lds:
        _regular(wave, instruction, form)
    else:
        _irregular(wave, instruction, form)


def _opaque(wave: Wave, instruction: Instruction, state: Term) -> Term:
    """One term for the operation, all its sources and `state`."""
    terms, operands = wave.terms, vec[i64]([state])
    care = wave.guard if instruction.opcode.unit == SMEM else wave.care
    for source in instruction.sources:
        if source.half >= 0:
            operands = append(operands, wave.read_half(source, 0))
            continue
        for index in range(max(source.count, 1)):
            operands = append(operands, wave.read_where(source, index, care))
    if instruction.reads & M0_BIT:
        operands = append(operands, terms.restrict(wave.values[M0], care))
    name = f"{instruction.opcode.name} {sorted(instruction.modifiers.items())}"
    return terms.apply_to_all(terms.name(name, 0), operands)


def _ordering(wave: Wave, instruction: Instruction) -> None:
    """An atomic, a cache operation or a read of the clock. Nothing may pass it."""
    is_scalar = instruction.opcode.unit == SMEM or instruction.opcode.is_cache_operation
    care = wave.guard if is_scalar else wave.care
    event = _opaque(wave, instruction, wave.terms.restrict(wave.values[EPOCH], care))
    wave.record(event, care)
    wave.start_epoch(event, TRUE if is_scalar else wave.active)
    for result in instruction.results:
        wave.write_words(result, event)


def _reads_constant(load: Instruction, form: _Form) -> bool:
    """The scalar cache is not coherent, so compilers use it only for memory that stays the same."""
    is_plain = not (load.is_inline or load.opcode.is_store or load.is_coherent())
    return (
        is_plain
        and form.memory == "s"
        and form.is_regular
        and form.bytes == 4
        and len(load.sources) == 2
    )


def _read_constant(wave: Wave, load: Instruction) -> None:
    base, added = load.sources
    low, high = wave.read_scalar(base), wave.read_scalar(base, 1)
    offset = _offset(wave, load, "offset")
    if added.kind == INTEGER:
        offset += added.number
    else:
        low = wave.terms.apply(wave.terms.name("plus"), low, wave.read_scalar(added))
    for index in range(load.results[0].count):
        wave.write(load.results[0], index, scalar_load(wave.terms, low, high, offset + 4 * index))


def _regular(wave: Wave, access: Instruction, form: _Form) -> None:
    terms, sources = wave.terms, access.sources
    data: list[Operand] = access.results
    if access.opcode.is_store:
        first = 0 if form.has_data_first else 1
        end = len(sources) if access.opcode.unit == LDS else first + 1
        data, sources = sources[first:end], sources[:first] + sources[end:]
    if not data:
        raise wave.unproved("has no data")
    care = wave.guard if access.opcode.unit == SMEM else wave.care
    parts = vec[i64]([terms.restrict(wave.values[EPOCH], care)])
    for source in sources:
        for index in range(max(source.count, 1)):
            parts = append(parts, wave.read_where(source, index, care))
    if access.reads & M0_BIT:
        parts = append(parts, terms.restrict(wave.values[M0], care))
    base = terms.apply_to_all(terms.name(form.memory, 0), parts)
    policy = "".join(
        sorted([f" {k}:{v}" for k, v in access.modifiers.items() if k not in _OFFSETS])
    )
    count = data[0].count * len(data)
    for index in range(count):
        offset = _offset(wave, access, "offset") + 4 * index
        if form.has_two_addresses:
            each = count // 2
            offset = _offset(wave, access, _OFFSETS[1 + index // each]) * 4 * each * form.stride
            offset += 4 * (index % each)
        place = _numbered(wave, terms.apply(base, terms.constant(offset)), access, form, care)
        if access.opcode.is_store:
            value = _stored(wave, data[index // data[0].count], index % data[0].count, form, care)
            wave.record(terms.apply(terms.name(f"store {form.bytes}{policy}"), place, value), care)
        else:
            value = terms.apply(terms.name(form.piece + policy), place)
            wave.record(value, care)
            _write_loaded(wave, data[0], index, form, value)


def _irregular(wave: Wave, access: Instruction, form: _Form) -> None:
    # Lanes trade their data in some of these, so the result depends on which are active.
    whole = wave.terms.apply(_opaque(wave, access, wave.epoch()), wave.active)
    event = _numbered(wave, whole, access, form, wave.care)
    wave.record(event, wave.care)
    for result in access.results:
        if form.half >= 0 or "tfe" in access.modifiers:
            event = wave.terms.apply(event, wave.read(result, result.count - 1))
        wave.write_words(result, event)


def _numbered(wave: Wave, address: Term, access: Instruction, form: _Form, care: Term) -> Term:
    """Tells this access from the earlier ones to its address that can run with it.

    Two loads stay alike if no store came between them, so they may change places.
    """
    terms, events = wave.terms, wave.events
    memory: i64 = 1 if form.memory == "ds" else 0
    is_store = access.opcode.is_store or access.is_copy_to_lds
    stores = events.stores.get(memory, 0)
    earlier = events.history.setdefault(address, [])
    number: i64 = 0
    terms.spend(len(earlier))
    for condition, its_number, stores_before in earlier:
        if terms.both(condition, care) != FALSE:
            is_alike = stores_before == stores and not (is_store or access.is_coherent())
            number = max(number, its_number + (0 if is_alike else 1))
    earlier.append((care, number, stores))
    if is_store:
        events.stores[memory] = stores + 1
        if access.is_copy_to_lds or form.memory == "flat":
            events.stores[1] = events.stores.get(1, 0) + 1
    return terms.apply(address, terms.constant(number)) if number else address


def _stored(wave: Wave, data: Operand, index: i64, form: _Form, care: Term) -> Term:
    if form.bytes == 4:
        return wave.read_where(data, index, care)
    half = wave.read_half(data, max(form.half, 0))
    return half if form.bytes == 2 else wave.words.part(half, 8, 0)


def _write_loaded(wave: Wave, result: Operand, index: i64, form: _Form, value: Term) -> None:
    if form.half >= 0 or result.half >= 0:
        wave.write_half(result, max(form.half, 0), wave.words.part(value, 16, 0))
    else:
        wave.write(result, index, value)


def _spill(wave: Wave, access: Instruction, form: _Form) -> None:
    """A spill slot is a place, like a vector register."""
    terms, sources = wave.terms, access.sources
    data = sources[0 if form.has_data_first else 1] if access.opcode.is_store else access.results[0]
    offset = _offset(wave, access, "offset")
    for source in sources:
        if source is data or source.text == "off" or source.count == 4:
            continue
        added = wave.read(source)
        # A buffer's scalar offset counts the bytes of all lanes.
        is_scaled = form.memory == "buffer" and not source.is_vector()
        scale: i64 = wave.code.target.wave_size if is_scaled else 1
        if not terms.is_constant(added) or terms.left[added] % scale:
            raise wave.unproved("spills to a place that is not fixed")
        offset += terms.left[added] // scale
    for index in range(data.count):
        slot = wave.places.in_scratch(offset + 4 * index & -4)
        if slot < 0 or form.bytes == 1 or offset % form.bytes:
            raise wave.unproved("spills to a place that is not fixed")
        value = terms.restrict(wave.values[slot], wave.care)
        if not access.opcode.is_store:
            is_word = form.bytes == 4
            loaded = (
                value if is_word else wave.words.shift(value, terms.constant(offset % 4 * 8), False)
            )
            _write_loaded(wave, data, index, form, loaded)
            continue
        stored = _stored(wave, data, index, form, wave.care)
        value = stored if form.bytes == 4 else wave.words.with_half(value, offset >> 1 & 1, stored)
        wave.values[slot] = terms.choose(wave.active, value, wave.values[slot])


def _offset(wave: Wave, access: Instruction, modifier: str) -> i64:
    text = access.modifiers.get(modifier)
    offset = 0 if text is None else integer_in(text)
    if offset is None:
        raise wave.unproved("has an offset that is no number")
    return offset
