"""Runs scalar instructions on symbolic values."""

import re
from functools import cache
from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.final_code.instructions import Instruction
from scheduler_core.final_code.operands import EXEC, INTEGER, MODE, SCC, Operand
from scheduler_core.final_code.proof.comparisons import compare, relation_of
from scheduler_core.final_code.proof.places import EPOCH
from scheduler_core.final_code.proof.terms import FALSE, MASK, TRUE, WORD, Term
from scheduler_core.final_code.proof.wave import Wave
from scheduler_core.final_code.proof.words import AND, OR, XOR

# What an instruction does.
_NOTHING: Final = 0
_MOVE: Final = 1
_SELECT: Final = 2
_BITWISE: Final = 3
_COMPARE: Final = 4
_SET_BIT: Final = 5
_ADDRESS: Final = 6
_SET_MODE: Final = 7
_EVENT: Final = 8
_ARITHMETIC: Final = 9
_UNDEFINE: Final = 10
_UNKNOWN: Final = 11

_ACTIONS: Final = {
    # The branches are followed by `regions.py`.
    r"nop|wait.*|delay_alu|clause|setprio|(?:set_)?inst_prefetch\w*|code_end|endpgm|set_?pc_[bi]64"
    r"|branch|cbranch_(?:scc[01]|(?:vcc|exec)n?z)": _NOTHING,
    r"mov_b(?:32|64)|movk_i32": _MOVE,
    r"cselect_b(?:32|64)|cmov_b(?:32|64)": _SELECT,
    r"(?:n?and|n?or|xn?or|not)(?:n[12]|_not[01])?(?:_saveexec)?_b(?:32|64)": _BITWISE,
    r"implicit_def": _UNDEFINE,
    r"cmpk?_\w+": _COMPARE,
    r"bitset[01]_b32": _SET_BIT,
    r"get_?pc_[bi]64": _ADDRESS,
    r"setreg_\w+|round_mode|denorm_mode": _SET_MODE,
    r"barrier(?:_signal|_wait)?|sleep|sendmsg(?:halt)?|trap|getreg_b32|icache_inv|wakeup": _EVENT,
    r"(?:add|sub|mul|lshl|lshr|ashr|bf[em]|brev|bcnt|ff[01]|flbit|cl[sz]|ctz|sext|abs|min|max|pack"
    r"|bitcmp|bitreplicate|wqm|quadmask|cvt|ceil|floor|trunc|rndne|fma)(?!_pc)\w*": _ARITHMETIC,
}
_SETS_SCC: Final = re.compile(
    r"s_(?:(?:add|sub)\w*_[iu]32|lshl|lshr|ashr|bfe|bcnt|abs|m(?:in|ax)_[iu]|bitcmp|wqm|quadmask)"
)
_READS_SCC: Final = re.compile(r"s_(?:addc|subb|\w+_co_ci)_")
_SAME_OPERATIONS: Final = {"addk": "add", "mulk": "mul", "fmac": "fma", "fmaak": "fma"}
_MODE_REGISTER: Final = re.compile(r"hwreg\((?:hw_reg_(?:wave_)?mode|1)[,)]")
_RELOCATIONS: Final = 4  # instructions after the program counter is read, which add a symbol to it


@final
class _Form:
    def __init__(self, name: str) -> None:
        actions = [code for pattern, code in _ACTIONS.items() if re.fullmatch(pattern, name[2:])]
        self.action: i64 = actions[0] if actions else _UNKNOWN
        _, operation, *rest = name.split("_")
        self.operation = "_".join(["s", _SAME_OPERATIONS.get(operation, operation), *rest])
        self.is_wide = name.endswith("64")
        self.is_float = re.search(r"_f(?:16|32)", name) is not None
        self.commutes = re.match(r"s_(?:add|mul|min|max|fma)", name) is not None
        self.is_sum = re.fullmatch(r"s_add(?:_co)?_[iu]32", self.operation) is not None
        self.has_signed_short = operation.endswith("k") and name.endswith("i32")
        self.finds_first_bit = operation in ("ff1", "ctz")
        self.sets_scc = _SETS_SCC.match(name) is not None
        self.reads_scc = _READS_SCC.match(name) is not None
        # The rest is for bitwise operations. `not` is an exclusive or with all bits set.
        self.bitwise: i64 = AND if "and" in operation else XOR if operation[0] == "x" else OR
        self.inverts_first = operation == "not" or operation.endswith("n1") or "_not0" in name
        self.inverts_second = operation.endswith("n2") or "_not1" in name
        self.inverts_result = operation in ("nand", "nor", "xnor")
        self.saves_exec = "saveexec" in name


@cache
def _form_of(name: str) -> _Form:
    return _Form(name)


def run_scalar(wave: Wave, instruction: Instruction) -> None:
    form = _form_of(instruction.opcode.name)
    action = form.action
    if action == _NOTHING:
        return
    if action in (_MOVE, _SELECT):
        _move(wave, instruction, form)
    elif action == _BITWISE:
        _bitwise(wave, instruction, form)
    elif action == _COMPARE and (relation := relation_of(instruction.opcode.name)) is not None:
        one, other = (_whole(wave, each, form) for each in instruction.sources)
        wave.values[SCC] = compare(wave, relation, one, other)
    elif action == _ARITHMETIC:
        _arithmetic(wave, instruction, form)
    elif action == _UNDEFINE:
        for index in range(instruction.results[0].count):
            wave.write(instruction.results[0], index, wave.terms.name("undefined", 0))
    elif action == _SET_BIT:
        _set_bit(wave, instruction)
    elif action == _ADDRESS:
        _program_counter(wave, instruction)
    elif action in (_SET_MODE, _EVENT):
        _side_effect(wave, instruction, form)
    else:
        raise wave.unproved("is not known to the proof")


def _word(wave: Wave, operand: Operand, index: i64, form: _Form) -> Term:
    if form.has_signed_short and operand.kind == INTEGER:
        return wave.terms.constant((operand.number & 0xFFFF ^ 0x8000) - 0x8000 & WORD)
    if form.is_wide:
        return wave.read_wide(operand, index, wave.guard)
    return wave.read_scalar(operand, index)


def _whole(wave: Wave, operand: Operand, form: _Form) -> Term:
    """One term for all words of an operand."""
    low = _word(wave, operand, 0, form)
    if operand.count == 1 or (operand.count == 0 and not form.is_wide):
        return low
    return wave.terms.apply(wave.terms.name("pair"), low, _word(wave, operand, 1, form))


def _move(wave: Wave, instruction: Instruction, form: _Form) -> None:
    sources, words = instruction.sources, vec[i64]()
    for index in range(2 if form.is_wide else 1):
        word = _word(wave, sources[0], index, form)
        if form.action == _SELECT:
            other = _word(wave, sources[1], index, form)
            is_mask = (wave.terms.flags[word] | wave.terms.flags[other]) & MASK
            choose = wave.terms.choose if is_mask else wave.words.select
            word = choose(wave.scc(), word, other)
        words = append(words, word)
    for index in range(len(words)):
        wave.write(instruction.results[0], index, words[index])


def _bitwise(wave: Wave, instruction: Instruction, form: _Form) -> None:
    terms, sources = wave.terms, instruction.sources
    if form.is_wide == wave.masks.is_wide and (form.saves_exec or _is_on_masks(wave, instruction)):
        _on_masks(wave, instruction, form)
        return
    if form.saves_exec:
        raise wave.unproved("is for waves of another size")
    words = vec[i64]()
    for index in range(2 if form.is_wide else 1):
        one = _word(wave, sources[0], index, form)
        other = _word(wave, sources[1], index, form) if len(sources) > 1 else FALSE
        one = wave.words.inverse(one) if form.inverts_first else one
        other = wave.words.inverse(other) if form.inverts_second else other
        word = wave.words.bitwise(form.bitwise, one, other)
        words = append(words, wave.words.inverse(word) if form.inverts_result else word)
    for index in range(len(words)):
        wave.write(instruction.results[0], index, words[index])
    wave.values[SCC] = terms.holds(terms.apply_to_all(terms.name("not zero"), words))


def _is_on_masks(wave: Wave, instruction: Instruction) -> bool:
    """Either answer is sound, since a mask's bits are a word's. The right one proves more."""
    terms, has_data = wave.terms, False
    for operand in instruction.sources:
        word = wave.read_scalar(operand)
        if terms.flags[word] & MASK or (terms.is_choice(word) and _is_condition(wave, word)):
            return True
        has_data = has_data or (word != FALSE and word != TRUE)
    return not has_data


def _is_condition(wave: Wave, word: Term) -> bool:
    terms = wave.terms
    terms.spend(1)
    if not terms.is_choice(word):
        return word in (FALSE, TRUE)
    return _is_condition(wave, terms.left[word]) and _is_condition(wave, terms.right[word])


def _on_masks(wave: Wave, instruction: Instruction, form: _Form) -> None:
    terms, sources = wave.terms, instruction.sources
    one = wave.read_mask(sources[0])
    other = wave.active if form.saves_exec else FALSE
    if len(sources) > 1:
        other = wave.read_mask(sources[1])
    one = terms.negation(one) if form.inverts_first else one
    other = terms.negation(other) if form.inverts_second else other
    if form.bitwise == XOR:
        result = terms.choose(one, terms.negation(other), other)
    else:
        result = terms.both(one, other) if form.bitwise == AND else terms.either(one, other)
    result = terms.restrict(terms.negation(result) if form.inverts_result else result, wave.guard)
    wave.write_mask(instruction.results[0], wave.active if form.saves_exec else result)
    if form.saves_exec:
        wave.set_mask(EXEC, result)
    wave.values[SCC] = wave.masks.any(result)


def _arithmetic(wave: Wave, instruction: Instruction, form: _Form) -> None:
    terms, operands = wave.terms, vec[i64]()
    for source in instruction.sources:
        operands = append(operands, _whole(wave, source, form))
    if form.operation in ("s_bfe_i64", "s_bfe_u64") and _ends_in_low_word(wave, operands[1]):
        operands[0] = _word(wave, instruction.sources[0], 0, form)  # the high one may be stale
    if form.commutes and len(operands) > 1 and operands[0] > operands[1]:
        operands[0], operands[1] = operands[1], operands[0]
    if form.reads_scc:
        operands = append(operands, wave.scc())
    head = terms.name(form.operation)
    whole = terms.apply_to_all(wave.under_mode(head) if form.is_float else head, operands)
    if form.finds_first_bit and form.is_wide == wave.masks.is_wide:
        wave.masks.searched[whole] = wave.read_mask(instruction.sources[0])
    for result in instruction.results:
        if form.is_sum:
            wave.write(result, 0, wave.words.add(operands[0], operands[1]))
        elif form.operation in ("s_lshl_b32", "s_lshr_b32"):
            is_left = form.operation == "s_lshl_b32"
            wave.write(result, 0, wave.words.shift(operands[0], operands[1], is_left))
        elif form.operation == "s_brev_b32":
            wave.write(result, 0, wave.words.reversed(operands[0]))
        else:
            wave.write_words(result, whole)
    if form.sets_scc:
        wave.values[SCC] = terms.holds(terms.apply(terms.name("scc"), whole))


def _ends_in_low_word(wave: Wave, field: Term) -> bool:
    """`field` is the operand that has a bit field's offset and, from bit 16 on, its width."""
    terms = wave.terms
    if terms.head[field] == terms.name("pair"):
        field = terms.left[field]
    value = terms.left[field]
    return terms.is_constant(field) and (value & 63) + (value >> 16 & 127) <= 32


def _set_bit(wave: Wave, instruction: Instruction) -> None:
    words, result = wave.words, instruction.results[0]
    bit = words.shift(wave.terms.constant(1), wave.read_scalar(instruction.sources[0]), True)
    if instruction.opcode.name == "s_bitset1_b32":
        wave.write(result, 0, words.bitwise(OR, wave.read_scalar(result), bit))
    else:
        wave.write(result, 0, words.bitwise(AND, wave.read_scalar(result), words.inverse(bit)))


def _program_counter(wave: Wave, instruction: Instruction) -> None:
    """The symbol that is added next counts from here, so the sum depends only on what follows."""
    names = []
    for each in wave.code.instructions[wave.at + 1 : wave.at + 1 + _RELOCATIONS]:
        names.append(each.opcode.name)
        if _READS_SCC.match(each.opcode.name) or each.opcode.name.endswith("u64"):
            break
    wave.write_words(instruction.results[0], wave.terms.name(f"the address of {names}"))


def _side_effect(wave: Wave, instruction: Instruction, form: _Form) -> None:
    terms, operands = wave.terms, vec[i64]()
    if "dealloc_vgprs" in instruction.text:  # it only ends the wave sooner
        return
    for source in instruction.sources:
        operands = append(operands, wave.read_scalar(source))
    head = wave.under_mode(terms.name(form.operation))
    if form.action == _SET_MODE:
        wave.values[MODE] = terms.apply_to_all(head, operands)
        if "setreg" not in form.operation or _MODE_REGISTER.search(instruction.text):
            return
    elif "getreg" not in form.operation:
        head = terms.name(form.operation)
    operands = append(operands, terms.restrict(wave.values[EPOCH], wave.guard))
    event = terms.apply_to_all(head, operands)
    wave.record(event, wave.guard)
    wave.start_epoch(event, TRUE)
    for result in instruction.results:
        wave.write_words(result, event)
