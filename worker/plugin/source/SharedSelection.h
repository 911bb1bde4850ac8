// Selects the instructions of all functions before any is scheduled, so that forks share that work.
//
// llc takes one function to its end before it begins the next. A fork that starts at the first
// function's scheduler would therefore select the instructions of all the others again. A pass over
// the whole module cuts the pipeline in two. It stands right after instruction selection, where no
// analysis of machine code is alive yet and no caller has looked at its callees' registers, so the
// code stays the same.

#ifndef GCNSCHED_SHAREDSELECTION_H
#define GCNSCHED_SHAREDSELECTION_H

#include "llvm/Analysis/CallGraphSCCPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

namespace gcnsched {
using namespace llvm;

static cl::opt<bool> SelectsAllFirst("gcnsched-select-first",
                                     cl::desc("Select instructions in the whole module first"));

class WaitForAllFunctions : public ModulePass {
public:
  WaitForAllFunctions() : ModulePass(Identity) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }
  bool runOnModule(Module & /*Selected*/) override { return false; }

private:
  static inline char Identity;
};

static const RegisterTargetPassConfigCallback InsertWait([](TargetMachine &, PassManagerBase &,
                                                            TargetPassConfig *Config) {
  if (!SelectsAllFirst)
    return;
  Config->insertPass(&FinalizeISelID, new WaitForAllFunctions());
  // The second half must take callees before their callers, as the first does.
  if (Config->requiresCodeGenSCCOrder())
    Config->insertPass(&FinalizeISelID, new DummyCGSCCPass());
});

} // namespace gcnsched

#endif
