"""The plug-in's replay and its own test of an order, judged by the interpreter and llc."""

import re
from random import Random

import pytest
from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.analysis.compiler_aliasing import CompilerAliasing
from scheduler_core.dag.function_analysis import VerifiedSchedule
from scheduler_core.sched.remat.peaks import rematerialise_peaks
from tests.support.core import load, random_order
from tests.support.llc import run_llc
from tests.support.mir_interpreter import differences, run_mir
from tests.support.mir_module import mir_module
from tests.support.random_mir import GPUS, random_module
from tests.support.replay import ONLY_THE_SCHEDULER, identities, llc_with, outcomes
from worker.plugin.remarks import identities_in

# Random functions use one register for unrelated values, which the verifier refuses in any order.
UNVERIFIED = ONLY_THE_SCHEDULER[:-1]
ANY_COST = 1 << 30
SMALL = """
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
    %2:sgpr_32 = S_MOV_B32 2
    S_CMP_EQ_U32 %2, 0, implicit-def $scc
    %3:sgpr_32 = S_CSELECT_B32 1, 2, implicit $scc
    %4:sgpr_32 = S_NOT_B32 %2, implicit-def $scc
    %5:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec :: (load (s32), addrspace 3)
    $exec = S_MOV_B64 1
    %6:vgpr_32 = V_MOV_B32_e32 3, implicit $exec
    S_ENDPGM 0, implicit %1, implicit %3, implicit %4, implicit %5, implicit %6
"""


def replayed(text, mcpu, steps):
    """What became of each function's steps, and its MIR afterwards."""
    starts = identities(text, mcpu, *UNVERIFIED)
    lines = [f"{starts[name]} {each}" for name, each in steps.items()]
    done = llc_with(lines, text, mcpu, *UNVERIFIED)
    return outcomes(done), functions_of(done.stdout)


def functions_of(mir):
    documents = re.sub(r" /\*.*?\*/", "", mir).split("\n---\n")[1:]
    return {re.match(r"name: +(\w+)", each)[1]: with_classes(each) for each in documents}


def with_classes(document):
    """The interpreter reads a register's class at its def, where llc does not always print it."""
    classes = dict(re.findall(r"id: (\d+), class: (\w+)", document))
    untyped = r"(\b(?:def|undef|dead|early-clobber) %(\d+)(?:\.\w+)?)(?=,|$)"
    return re.sub(untyped, lambda found: f"{found[1]}:{classes[found[2]]}", document, flags=re.M)


def random_functions(mcpu, seeds):
    """As llc's scheduler would get them."""
    as_it_is = ("-misched=gcnsched-identify", "-gcnsched-swaps", *UNVERIFIED)
    # The random fences have a scope that llc names only once it has scheduled something.
    module = random_module(mcpu, seeds).replace("ATOMIC_FENCE 5, 2", "ATOMIC_FENCE 5, 1")
    done = llc_with([], module, mcpu, *as_it_is)
    swaps = {name: each.swaps for name, each in identities_in(done.stderr).items()}
    scheduler, documents = load(done.stdout, mcpu)
    return done.stdout, {
        d.name: scheduler.analyse(d, CompilerAliasing(swaps[d.name])) for d in documents
    }


@pytest.mark.parametrize("mcpu", GPUS)
@pytest.mark.parametrize("rematerialise", [False, True])
def test_every_legal_order_applies_and_computes_the_same(mcpu, rematerialise):
    text, analyses = random_functions(mcpu, range(100))
    steps = {}
    for name, analysis in analyses.items():
        version = (
            rematerialise_peaks(analysis, 0, ANY_COST, False)[0] if rematerialise else analysis
        )
        order = random_order(version, Random(name))
        steps[name] = VerifiedSchedule(version, vec[i64](order)).steps()
    assert any("+" in each for each in steps.values()) == rematerialise
    said, after = replayed(text, mcpu, steps)
    assert said == dict.fromkeys(analyses, "applied")
    for name, before in functions_of(text).items():
        assert differences(run_mir(before), run_mir(after[name])) == [], name


@pytest.mark.parametrize("mcpu", GPUS)
def test_a_blind_move_is_refused_or_harmless(mcpu):
    text, analyses = random_functions(mcpu, range(100, 300))
    steps = {}
    for name, analysis in analyses.items():
        random = Random(name)
        blocks = [list(range(block.first, block.end)) for block in analysis.function.blocks]
        block = max(blocks, key=len)
        plain = [n for n in block if re.search(r"= [VS]_| :: ", analysis.function.line(n))]
        if plain:
            place = block.index(random.choice(plain))
            block.insert(max(place + random.randint(-6, 6), 0), block.pop(place))
            steps[name] = " / ".join(" ".join(map(str, each)) for each in blocks)
            steps[name] = " ".join(steps[name].split())
    said, after = replayed(text, mcpu, steps)
    applied, before = [name for name in said if said[name] == "applied"], functions_of(text)
    assert 30 < len(applied) < len(said) - 30
    for name in applied:
        assert differences(run_mir(before[name]), run_mir(after[name])) == [], name


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ("2 0 1 3-9", "applied"),
        ("0 +0@0=1 1@1=1 2-9", "applied"),
        ("1 0 2-9", "breaks a register dependence"),
        ("0-3 5 4 6-9", "breaks a register dependence"),
        ("0-6 8 7 9", "crosses a boundary"),
        ("1-9", "breaks a register dependence"),
        ("0 1@1=1 2-9", "edits an operand that must stay"),
        ("0 1!1 2-9", "edits an operand that must stay"),
        ("0-6 +6@0=1 7-9", "not pure"),
        ("0-5 7-9", "not pure"),
        ("0 +0 1-9", "registers change"),
        ("0 0-9", "repeats an instruction"),
        ("0-7 9 8", "past a terminator"),
        ("0-10", "does not fit"),
        ("0-4 / 5-9", "does not fit"),
        ("0@7=1 1-9", "does not fit"),
        ("99999999999999999999999", "does not fit"),
    ],
)
def test_each_kind_of_wrong_order_is_refused_with_its_cause(steps, outcome):
    text = mir_module({"f": SMALL})
    line = f"{identities(text, 'gfx942', *ONLY_THE_SCHEDULER)['f']} {steps}"
    done = llc_with([line], text, "gfx942", *ONLY_THE_SCHEDULER)
    assert outcome in done.stderr
    if outcome != "applied":
        assert done.stdout == run_llc(text, "gfx942", *ONLY_THE_SCHEDULER).stdout
