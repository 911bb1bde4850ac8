"""How the checks report what they find."""

from scheduler_core.errors import IllegalScheduleError
from scheduler_core.mir.function import Function
from scheduler_core.support.kinds import InstructionId


def violation(function: Function, instruction: InstructionId, cause: str) -> IllegalScheduleError:
    return IllegalScheduleError(
        f"illegal schedule of {function.name}: '{function.line(instruction)}' {cause}"
    )
