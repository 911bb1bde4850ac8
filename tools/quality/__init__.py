"""Commands that measure our schedules against LLVM's."""
