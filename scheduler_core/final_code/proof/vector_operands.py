"""Reads the sources of a vector instruction and writes its result, through all its modifiers."""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.operands import Operand
from scheduler_core.final_code.proof.terms import FALSE, Term
from scheduler_core.final_code.proof.vector_forms import VectorForm
from scheduler_core.final_code.proof.wave import Wave

_SUB_WORD: Final = ("src0_sel", "src1_sel", "dst_sel", "dst_unused")
_OF_HALVES: Final = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi")
_OF_DPP: Final = ("row_", "quad_perm", "wave_", "dpp8", "bank_mask", "bound_ctrl", "fi")


def other_modifiers(instruction: Instruction, selects_halves: bool) -> str:
    """Those that belong to the operation itself, such as `clamp`."""
    if not instruction.modifiers:
        return ""
    others = [
        f" {name}:{value}"
        for name, value in instruction.modifiers.items()
        if name not in _SUB_WORD and not name.startswith(_OF_DPP)
        if not (selects_halves and name in _OF_HALVES)
    ]
    return "".join(sorted(others))


def is_set(instruction: Instruction, modifier: str, index: i64, default: bool = False) -> bool:
    """One bit of a modifier such as `op_sel:[0,1,0]`."""
    bits = instruction.modifiers.get(modifier)
    if bits is None or 2 * index + 2 >= len(bits):
        return default
    return bits[2 * index + 1] == "1"


def read_sources(wave: Wave, instruction: Instruction, form: VectorForm, count: i64) -> vec[i64]:
    """A term for each of the first `count`, in the order of the plain operation."""
    operands = vec[i64]()
    for index in range(count):
        operands = append(operands, _source(wave, instruction, form, index))
    is_unsorted = form.commutes and count > 1 and operands[0] > operands[1]
    if form.is_reversed or (is_unsorted and not form.is_mixed):
        operands[0], operands[1] = operands[1], operands[0]
    return operands


def write_result(wave: Wave, instruction: Instruction, form: VectorForm, value: Term) -> None:
    result, modifiers = instruction.results[0], instruction.modifiers
    if not (modifiers or form.has_half_result):
        wave.write_words(result, value)
        return
    if modifiers.get("dst_sel", "dword") != "dword":
        value = _placed(wave, instruction, form, value)
    elif form.has_half_result:
        last: i64 = len(instruction.sources) - (1 if instruction.opcode.accumulates else 0)
        is_high = form.writes_high_half if form.is_mixed else is_set(instruction, "op_sel", last)
        index: i64 = result.half if result.half >= 0 else 1 if is_high else 0
        keeps_other = index == 1 or (form.keeps_high_half and "dst_sel" not in modifiers)
        value = wave.words.with_half(wave.read(result) if keeps_other else FALSE, index, value)
    if instruction.is_dpp() and not _fills_every_lane(instruction):
        head = wave.terms.apply(_dpp(wave, instruction), wave.terms.name("or else"))
        value = wave.terms.apply(head, value, wave.read(result))
    wave.write_words(result, value)


def _source(wave: Wave, instruction: Instruction, form: VectorForm, index: i64) -> Term:
    operand = instruction.sources[index]
    is_half = form.has_half_sources and not (form.has_whole_addend and index == 2)
    if operand.count > 1 or (form.is_wide and operand.count == 0):
        term = _wide(wave, operand, form)
    elif not instruction.modifiers:
        is_half = is_half or operand.half >= 0
        term = wave.read_half(operand, 0) if is_half else wave.read(operand)
    else:
        term = _selected(wave, instruction, form, index, is_half or operand.half >= 0)
    if index == 0 and instruction.modifiers and instruction.is_dpp():
        if instruction.modifiers.get("fi") == "1":
            raise wave.unproved("reads lanes that are switched off")
        term = wave.terms.apply(_dpp(wave, instruction), term)
    if operand.is_negated or operand.is_absolute:
        return wave.modified(term, operand.is_negated, operand.is_absolute)
    return term


def _wide(wave: Wave, operand: Operand, form: VectorForm) -> Term:
    words = vec[i64]()
    for index in range(max(operand.count, 2)):
        words = append(words, wave.read_wide(operand, index, wave.care, form.is_double))
    return wave.terms.apply_to_all(wave.terms.name("pair"), words)


def _selected(
    wave: Wave, instruction: Instruction, form: VectorForm, index: i64, is_half: bool
) -> Term:
    operand, words = instruction.sources[index], wave.words
    field = instruction.modifiers.get(_SUB_WORD[index], "dword") if index < 2 else "dword"
    if field == "dword":
        if form.is_mixed and is_set(instruction, "op_sel_hi", index):
            half = wave.read_half(operand, 1 if is_set(instruction, "op_sel", index) else 0)
            return wave.terms.apply(wave.terms.name("widened"), half)
        if is_half:
            return wave.read_half(operand, 1 if is_set(instruction, "op_sel", index) else 0)
        return wave.read(operand)
    number: i64 = int(field[-1])
    if field.startswith("word"):
        half = wave.read_half(operand, number)
    else:
        half = words.join(
            8, wave.terms.restrict(words.byte(wave.read(operand), number), wave.care), 0
        )
    if operand.is_sign_extended:
        half = wave.terms.apply(wave.terms.name(f"sign-extended {field[:4]}"), half)
        return words.part(half, 16, 0) if is_half else half
    return half if is_half else words.join(16, half, FALSE)


def _placed(wave: Wave, instruction: Instruction, form: VectorForm, value: Term) -> Term:
    """The register after a result has gone into the field that `dst_sel` names."""
    words, field = wave.words, instruction.modifiers["dst_sel"]
    unused = instruction.modifiers.get("dst_unused", "unused_preserve")
    half, number = value if form.has_half_result else words.part(value, 16, 0), int(field[-1])
    if unused == "unused_sext":
        return wave.terms.apply(wave.terms.name(f"sign-extended from {field}"), half)
    old = wave.read(instruction.results[0]) if unused == "unused_preserve" else FALSE
    if field.startswith("word"):
        return words.with_half(old, number, half)
    new = words.part(half, 8, 0)
    first, second, third, fourth = (new if at == number else words.byte(old, at) for at in range(4))
    return words.from_bytes(first, second, third, fourth)


def _dpp(wave: Wave, instruction: Instruction) -> Term:
    """The move between lanes, which depends on the lanes that are active."""
    controls = [each for each in instruction.modifiers.items() if each[0].startswith(_OF_DPP)]
    return wave.terms.apply(wave.terms.name(f"dpp {sorted(controls)}", 0), wave.active)


def _fills_every_lane(instruction: Instruction) -> bool:
    modifiers = instruction.modifiers
    masks = modifiers.get("row_mask", "0xf"), modifiers.get("bank_mask", "0xf")
    return "dpp8" in modifiers or ("bound_ctrl" in modifiers and masks == ("0xf", "0xf"))
