"""Edges and clusters that express preferences, as LLVM's ScheduleDAGMutations do."""
