// All that differs among the versions of LLVM that the plug-in supports.

#ifndef GCNSCHED_COMPAT_H
#define GCNSCHED_COMPAT_H

#include "llvm/CodeGen/MachineScheduler.h"
#include "llvm/Config/llvm-config.h"

#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

#if LLVM_VERSION_MAJOR >= 21
#include "Handover.h"
#include "Verification.h"
#include "llvm/Target/TargetMachine.h"
#else
#include "llvm/CodeGen/TargetPassConfig.h"
#endif

namespace gcnsched {

#if LLVM_VERSION_MAJOR < 21
/// A plug-in cannot add passes here, so each stage takes a compile of its own.
inline bool handOver(llvm::StringRef, const llvm::MachineFunction &) { return false; }
inline void resumeVerifier(llvm::MachineFunction &) {}
#endif

/// The scheduler that LLVM picks when no -misched is given.
inline llvm::ScheduleDAGInstrs *createTargetScheduler(llvm::MachineSchedContext *Context) {
#if LLVM_VERSION_MAJOR >= 21
  llvm::ScheduleDAGInstrs *Own = Context->TM->createMachineScheduler(Context);
  return Own ? Own : llvm::createSchedLive(Context);
#else
  llvm::ScheduleDAGInstrs *Own = Context->PassConfig->createMachineScheduler(Context);
  return Own ? Own : llvm::createGenericSchedLive(Context);
#endif
}

} // namespace gcnsched

#endif
