// Makes -time-passes cheap, by leaving out the timers whose figures gcnsched does not read.
//
// The flag also times the steps inside a pass, for each block or register, and that costs up to a
// seventh of a compile. LLVM asks for the flag at each such step, but for whole passes only once.

#ifndef GCNSCHED_PASSTIMERS_H
#define GCNSCHED_PASSTIMERS_H

#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/PassTimingInfo.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Timer.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

namespace gcnsched {
using namespace llvm;

static cl::opt<bool> TimesOnlyPasses("gcnsched-pass-times",
                                     cl::desc("Confine -time-passes to whole passes"));

/// A fork inherits running timers. If it has turned the option off, they print no report.
class DropUnwantedTimes : public ImmutablePass {
public:
  DropUnwantedTimes() : ImmutablePass(Identity) {}

  bool doFinalization(Module & /*Compiled*/) override {
    if (!TimesOnlyPasses)
      TimerGroup::clearAll();
    return false;
  }

private:
  static inline char Identity;
};

static const RegisterTargetPassConfigCallback
    ConfineTimers([](TargetMachine &, PassManagerBase &Passes, TargetPassConfig *Config) {
      if (!TimesOnlyPasses || !getPassTimer(Config))
        return;
      TimePassesIsEnabled = false;
      Passes.add(new DropUnwantedTimes());
    });

} // namespace gcnsched

#endif
