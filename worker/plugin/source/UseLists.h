// Makes lld compile the very IR that it saves.
//
// Instruction selection depends on the order of use lists. lld's --save-temps drops that order
// from the IR that gcnsched searches, while a link with one partition compiles what the optimiser
// has left in memory. So a kernel that has a schedule gets the order that reading it would give.
// The order of a use list has no meaning, so this cannot change what the kernel computes.

#ifndef GCNSCHED_USELISTS_H
#define GCNSCHED_USELISTS_H

#include "llvm/IR/InstIterator.h"
#include "llvm/Passes/PassBuilder.h"

namespace gcnsched {
using namespace llvm;

/// Mirrors predictValueUseListOrderImpl in LLVM's ValueEnumerator.cpp.
inline void orderUsesAsRead(Function &Kernel) {
  DenseMap<const Value *, int64_t> Positions; // Arguments and blocks have 0: they exist first.
  int64_t Count = 0;
  for (const Instruction &Each : instructions(Kernel))
    Positions[&Each] = ++Count;

  const auto Sort = [&](Value &Used) {
    // The reader puts each use at the front. Those that it meets before the value's definition
    // are moved over from a placeholder, which reverses them once more.
    const auto Rank = [&](const Use &Each) {
      const int64_t Position = Positions.lookup(Each.getUser());
      const int64_t Sign = Position <= Positions.lookup(&Used) ? 1 : -1;
      return std::pair(Sign * Position, Sign * Each.getOperandNo());
    };
    Used.sortUseList([&](const Use &One, const Use &Other) { return Rank(One) < Rank(Other); });
  };
  for_each(Kernel.args(), Sort);
  for_each(Kernel, Sort);
  for_each(instructions(Kernel), Sort);
}

struct UseListPass : PassInfoMixin<UseListPass> {
  bool (*HasSchedule)(const Function &);

  PreservedAnalyses run(Module &Linked, ModuleAnalysisManager & /*Analyses*/) const {
    for_each(make_filter_range(Linked, HasSchedule), orderUsesAsRead);
    return PreservedAnalyses::all();
  }
};

inline void orderUsesAfterLinking(PassBuilder &Passes, bool (*HasSchedule)(const Function &)) {
  Passes.registerFullLinkTimeOptimizationLastEPCallback(
      [=](ModulePassManager &Last, OptimizationLevel) {
        Last.addPass(UseListPass{{}, HasSchedule});
      });
}

} // namespace gcnsched

#endif
