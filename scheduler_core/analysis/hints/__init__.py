"""The memory-bound and wave-limiter analysis, which answers to LLVM's AMDGPUPerfHint."""
