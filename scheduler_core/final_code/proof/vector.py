"""Runs vector instructions on symbolic values."""

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.operands import EXEC, INTEGER, REGISTERS, VCC
from scheduler_core.final_code.proof import vector_forms as forms
from scheduler_core.final_code.proof.comparisons import compare, relation_of
from scheduler_core.final_code.proof.integers import integer_result, low_word
from scheduler_core.final_code.proof.terms import UNIFORM, Term
from scheduler_core.final_code.proof.vector_forms import VectorForm, vector_form_of
from scheduler_core.final_code.proof.vector_operands import (
    is_set,
    other_modifiers,
    read_sources,
    write_result,
)
from scheduler_core.final_code.proof.wave import Wave


def run_vector(wave: Wave, instruction: Instruction) -> None:
    partner = instruction.partner
    if partner is None:
        _run(wave, instruction)
        return
    # Both halves of a dual issue read before either writes.
    place = instruction.results[0].first
    old = wave.values[place]
    _run(wave, instruction)
    new, wave.values[place] = wave.values[place], old
    _run(wave, partner)
    wave.values[place] = new


def _run(wave: Wave, instruction: Instruction) -> None:
    form = vector_form_of(instruction.opcode.name, wave.code.target.generation)
    action = form.action
    if len(instruction.results) == 2 and form.operation.startswith(("add", "sub")):
        action = forms.CARRY  # before gfx9, its name does not say so
    if action == forms.LANEWISE:
        _lanewise(wave, instruction, form)
    elif action == forms.PACKED:
        _packed(wave, instruction, form)
    elif action == forms.COMPARE:
        _compare(wave, instruction, form)
    elif action == forms.CARRY:
        _with_carry(wave, instruction, form)
    elif action == forms.MATRIX:
        _matrix(wave, instruction, form)
    elif action == forms.MOVE_PAIR and instruction.modifiers.keys() <= {"op_sel", "op_sel_hi"}:
        _move_pair(wave, instruction)
    elif action == forms.SWAP:
        _swap(wave, instruction, form)
    elif action == forms.ONE_LANE:
        _one_lane(wave, instruction, form)
    elif action == forms.ACROSS_LANES:
        _across_lanes(wave, instruction, form)
    elif action != forms.NOTHING:
        raise wave.unproved("is not known to the proof")


def _head(wave: Wave, form: VectorForm, modifiers: str) -> Term:
    flags: i64 = 0 if form.operation.startswith("mbcnt") else UNIFORM
    head = wave.terms.name(form.operation + modifiers if modifiers else form.operation, flags)
    return wave.under_mode(head) if form.is_float else head


def _lanewise(wave: Wave, instruction: Instruction, form: VectorForm) -> None:
    terms, sources, results = wave.terms, instruction.sources, instruction.results
    selects_halves = form.has_half_sources or form.is_mixed or form.has_half_result
    modifiers = other_modifiers(instruction, selects_halves and not form.inserts)
    if form.operation.startswith("cndmask"):
        operands = read_sources(wave, instruction, form, 2)
        condition = terms.restrict(wave.read_mask(sources[2]), wave.care)
        size: i64 = 16 if form.has_half_result else 32
        write_result(
            wave, instruction, form, wave.words.select(condition, operands[1], operands[0], size)
        )
        return
    operands = read_sources(wave, instruction, form, len(sources))
    if form.inserts:
        operands = append(operands, wave.read(results[0]))
    elif instruction.opcode.implicit_reads:
        condition = wave.masks.condition(wave.values[VCC], wave.values[VCC + 1])
        operands = append(operands, terms.restrict(condition, wave.care))
    value: Term = -1 if modifiers or form.is_float else integer_result(wave.words, form, operands)
    if form.packed_width and len(operands) == 2:  # a compiler may leave either source undefined
        head = _head(wave, form, modifiers)
        low, high = terms.apply(head, operands[0]), terms.apply(head, operands[1])
        value = wave.words.join(form.packed_width, low, high)
    elif value < 0:
        value = terms.apply_to_all(_head(wave, form, modifiers), operands)
    write_result(wave, instruction, form, value)
    if form.is_wide and not (modifiers or form.is_float):
        low = low_word(wave.words, form, operands)
        if low >= 0:
            wave.write(results[0], 0, low)
    if len(results) == 2:
        flag = terms.holds(terms.apply(terms.name("flag"), value))
        wave.write_mask(results[1], terms.both(flag, wave.active))


def _packed(wave: Wave, instruction: Instruction, form: VectorForm) -> None:
    """Each half is an operation of its own, as it is once a compiler has unpacked it."""
    terms, result = wave.terms, instruction.results[0]
    head, halves = _head(wave, form, other_modifiers(instruction, True)), vec[i64]()
    for high in range(2):
        operands = vec[i64]()
        for index, source in enumerate(instruction.sources):
            takes_high = is_set(instruction, "op_sel_hi" if high else "op_sel", index, high == 1)
            part: i64 = 1 if takes_high else 0
            term = wave.read(source, part) if result.count == 2 else wave.read_half(source, part)
            is_negated = is_set(instruction, "neg_hi" if high else "neg_lo", index)
            operands = append(operands, wave.modified(term, is_negated != source.is_negated))
        if form.is_reversed or (form.commutes and operands[0] > operands[1]):
            operands[0], operands[1] = operands[1], operands[0]
        halves = append(halves, terms.apply_to_all(head, operands))
    if result.count == 2:
        wave.write(result, 0, halves[0])
        wave.write(result, 1, halves[1])
    else:
        wave.write(result, 0, wave.words.join(16, halves[0], halves[1]))


def _compare(wave: Wave, instruction: Instruction, form: VectorForm) -> None:
    relation = relation_of(instruction.opcode.name)
    if relation is None or len(instruction.sources) != 2 or other_modifiers(instruction, True):
        raise wave.unproved("is not known to the proof")
    operands = read_sources(wave, instruction, form, 2)
    result = wave.terms.both(compare(wave, relation, operands[0], operands[1]), wave.active)
    for operand in instruction.results:
        wave.write_mask(operand, result)
    if instruction.opcode.implicit_writes:
        wave.set_mask(EXEC, result)


def _with_carry(wave: Wave, instruction: Instruction, form: VectorForm) -> None:
    terms, operands = wave.terms, read_sources(wave, instruction, form, 2)
    modifiers = other_modifiers(instruction, False)
    for carry in instruction.sources[2:]:
        operands = append(operands, terms.restrict(wave.read_mask(carry), wave.care))
    value = whole = terms.apply_to_all(_head(wave, form, modifiers), operands)
    if form.commutes and len(operands) == 2 and not modifiers:
        value = wave.words.add(operands[0], operands[1])
    write_result(wave, instruction, form, value)
    carry_out = terms.holds(terms.apply(terms.name("flag"), whole))
    wave.write_mask(instruction.results[1], terms.both(carry_out, wave.active))


def _matrix(wave: Wave, instruction: Instruction, form: VectorForm) -> None:
    """The matrix cores read and write all lanes, whatever EXEC is."""
    terms, result, operands = wave.terms, instruction.results[0], vec[i64]()
    care = terms.both(wave.masks.launched, wave.guard)
    for source in instruction.sources:
        if source.is_negated or source.is_absolute:
            raise wave.unproved("is not known to the proof")
        for index in range(source.count):
            operands = append(operands, wave.read_where(source, index, care))
        # A constant stands for each word of an accumulator.
        for _ in range(0 if source.kind == REGISTERS else result.count):
            operands = append(operands, wave.read(source))
    head = terms.name(form.operation + other_modifiers(instruction, False), 0)
    value = terms.apply_to_all(wave.under_mode(head), operands)
    for index in range(result.count):
        wave.set_vector(result.first + index, wave.word_of(value, index))


def _move_pair(wave: Wave, instruction: Instruction) -> None:
    sources = instruction.sources
    if len(sources) == 1:
        low, high = (wave.read_wide(sources[0], index, wave.care) for index in range(2))
    else:
        low, high = (
            wave.read(sources[index], 1 if is_set(instruction, "op_sel", index) else 0)
            for index in range(2)
        )
    wave.write(instruction.results[0], 0, low)
    wave.write(instruction.results[0], 1, high)


def _swap(wave: Wave, instruction: Instruction, form: VectorForm) -> None:
    one, other = instruction.results
    operands = read_sources(wave, instruction, form, 2)
    write = wave.write_half if form.has_half_result else wave.write
    write(one, 0, operands[1])
    write(other, 0, operands[0])


def _one_lane(wave: Wave, instruction: Instruction, form: VectorForm) -> None:
    terms, sources, result = wave.terms, instruction.sources, instruction.results[0]
    if form.operation == "readfirstlane_b32":
        first = terms.apply(terms.name("first lane"), wave.active, wave.read(sources[0]), UNIFORM)
        wave.write(result, 0, first)
        return
    vector = sources[0] if form.operation == "readlane_b32" else result
    lane, slots = sources[1], wave.places.lanes_of(vector.first)
    slot: i64 = slots.get(lane.number, -1) if lane.kind == INTEGER else -1
    if not vector.is_vector():
        raise wave.unproved("has no vector register")
    if form.operation == "readlane_b32":
        value = wave.lane_of(wave.values[vector.first], wave.read_scalar(lane))
        wave.write(result, 0, terms.restrict(wave.values[slot], wave.guard) if slot >= 0 else value)
        return
    value = wave.read_scalar(sources[0])
    is_lane = terms.apply(terms.name("is lane", 0), wave.read_scalar(lane))
    if slot >= 0:  # a test for each spill would make the register's diagram deep
        wave.values[vector.first] = terms.apply(is_lane, value, wave.read_all_lanes(vector))
        wave.values[slot] = value
    else:
        old = wave.values[vector.first]
        wave.set_vector(vector.first, terms.choose(terms.holds(is_lane), value, old))


def _across_lanes(wave: Wave, instruction: Instruction, form: VectorForm) -> None:
    """The first bit of `op_sel` reads inactive lanes, and the second gives 0 in their place."""
    terms, operands = wave.terms, vec[i64]([wave.active])
    reads_all = is_set(instruction, "op_sel", 0) or instruction.modifiers.get("fi") == "1"
    reads_all = reads_all or form.operation == "permlane64_b32"
    for source in instruction.sources:
        operands = append(operands, wave.read_all_lanes(source) if reads_all else wave.read(source))
    if not (reads_all or is_set(instruction, "op_sel", 1) or instruction.opcode.swaps):
        operands = append(operands, wave.read(instruction.results[0]))
    head = terms.name(f"{form.operation} {sorted(instruction.modifiers.items())}", 0)
    value = terms.apply_to_all(head, operands)
    for index, result in enumerate(instruction.results):
        wave.write(result, 0, wave.word_of(value, index))
