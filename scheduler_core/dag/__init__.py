"""Scheduling regions and their dependence graphs, which answer to LLVM's ScheduleDAGInstrs."""
