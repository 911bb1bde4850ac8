// Confines -verify-machineinstrs to the passes that see an order of ours.
//
// The verifier takes twice as long as a compile, and about half of that is before the scheduler.

#ifndef GCNSCHED_VERIFICATION_H
#define GCNSCHED_VERIFICATION_H

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

namespace gcnsched {
using namespace llvm;

static cl::opt<bool> VerifiesOnlyOrders("gcnsched-verify-orders",
                                        cl::desc("Verify a function only once it has our order"));

// The verifier passes over a function that has this property.
constexpr auto Unverified = MachineFunctionProperties::Property::FailsVerification;

class SuspendVerifier : public MachineFunctionPass {
public:
  SuspendVerifier() : MachineFunctionPass(Identity) {}

protected:
  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    Function.getProperties().set(Unverified);
    return false;
  }

private:
  static inline char Identity;
};

inline void resumeVerifier(MachineFunction &Function) {
  if (VerifiesOnlyOrders)
    Function.getProperties().reset(Unverified);
}

static const RegisterTargetPassConfigCallback
    InsertSuspension([](TargetMachine &, PassManagerBase &, TargetPassConfig *Config) {
      if (VerifiesOnlyOrders)
        Config->insertPass(&FinalizeISelID, new SuspendVerifier());
    });

} // namespace gcnsched

#endif
