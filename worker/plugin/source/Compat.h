// All that differs among the versions of LLVM that the plug-in supports.

#ifndef GCNSCHED_COMPAT_H
#define GCNSCHED_COMPAT_H

#include "llvm/CodeGen/MachineScheduler.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Target/TargetMachine.h"

// A vendor's LLVM may lie between two releases, so its version number tells none of this.
#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

#if __has_include("llvm/Target/RegisterTargetPassConfigCallback.h")
#include "Handover.h"
#include "PassTimers.h"
#include "SharedSelection.h"
#include "Verification.h"
#else
namespace gcnsched {
/// A plug-in cannot add passes here, so each stage takes a compile of its own.
inline bool handOver(llvm::StringRef, const llvm::MachineFunction &) { return false; }
inline void resumeVerifier(llvm::MachineFunction &) {}
} // namespace gcnsched
#endif

namespace gcnsched {

// Of each pair, the first is preferred where it compiles, since 0 is an int.

template <typename Context>
auto targetScheduler(Context *Given, int /*Preferred*/)
    -> decltype(Given->TM->createMachineScheduler(Given)) {
  return Given->TM->createMachineScheduler(Given);
}

template <typename Context>
llvm::ScheduleDAGInstrs *targetScheduler(Context *Given, long /*Otherwise*/) {
  return Given->PassConfig->createMachineScheduler(Given);
}

template <typename Context>
auto genericScheduler(Context *Given, int /*Preferred*/) -> decltype(createSchedLive(Given)) {
  return createSchedLive(Given);
}

template <typename Context>
llvm::ScheduleDAGInstrs *genericScheduler(Context *Given, long /*Otherwise*/) {
  return createGenericSchedLive(Given);
}

/// The scheduler that LLVM picks when no -misched is given.
inline llvm::ScheduleDAGInstrs *createTargetScheduler(llvm::MachineSchedContext *Context) {
  llvm::ScheduleDAGInstrs *Own = targetScheduler(Context, 0);
  return Own ? Own : genericScheduler(Context, 0);
}

} // namespace gcnsched

#endif
