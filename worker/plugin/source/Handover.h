// Writes the MIR of several stages into a file, while the compile goes on to its end.

#ifndef GCNSCHED_HANDOVER_H
#define GCNSCHED_HANDOVER_H

#include "Snapshot.h"

#include "llvm/CodeGen/MIRPrinter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

namespace gcnsched {
using namespace llvm;

static cl::list<std::string> HandoverPasses("gcnsched-mir-after", cl::CommaSeparated,
                                            cl::desc("The passes after which to write MIR"));
static cl::opt<std::string> HandoverFile("gcnsched-mir-file", cl::desc("Where to write it"));
static const MachineModuleInfo *HandoverModule;

/// Each part of the file starts with a zero byte and a line that names its stage.
template <typename Printer> void appendTo(StringRef Stage, Printer Print) {
  std::error_code Failure;
  raw_fd_ostream File(HandoverFile, Failure, sys::fs::OF_Append);
  if (Failure)
    report_fatal_error(Twine("gcnsched: ") + Failure.message(), /*gen_crash_diag=*/false);
  File << '\0' << Stage << '\n';
  Print(File);
}

/// Adds a function as it is at some stage. False if no MIR was asked for.
///
/// Printing and parsing are slow, so a mere reordering of the last MIR is given as a line `order`.
inline bool handOver(StringRef Stage, const MachineFunction &Function) {
  if (HandoverFile.empty() || !HandoverModule)
    return false;
  static Snapshot Printed;
  appendTo(Stage, [&](raw_ostream &File) {
    if (const std::optional<std::vector<unsigned>> Order = Printed.orderIn(Function)) {
      File << "order ";
      interleave(*Order, File, " ");
    } else {
      printMIR(File, *HandoverModule, Function);
      Printed = Snapshot(Function);
    }
  });
  return true;
}

class HandoverPass : public MachineFunctionPass {
public:
  explicit HandoverPass(std::string Stage)
      : MachineFunctionPass(Identity), Stage(std::move(Stage)) {}

  bool doInitialization(Module &Given) override {
    HandoverModule = &getAnalysisIfAvailable<MachineModuleInfoWrapperPass>()->getMMI();
    return MachineFunctionPass::doInitialization(Given);
  }

  /// Lowering changes the IR, so that goes last, as it does with -stop-after.
  bool doFinalization(Module &Lowered) override {
    if (!HandoverFile.empty() && Stage == HandoverPasses.front())
      appendTo("ir", [&](raw_ostream &File) { printMIR(File, Lowered); });
    return false;
  }

protected:
  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    handOver(Stage, Function);
    return false;
  }

private:
  static inline char Identity;
  std::string Stage;
};

static const RegisterTargetPassConfigCallback InsertHandover([](TargetMachine &, PassManagerBase &,
                                                                TargetPassConfig *Config) {
  for (const std::string &Name : HandoverPasses)
    if (const PassInfo *Info = PassRegistry::getPassRegistry()->getPassInfo(Name))
      Config->insertPass(Info->getTypeInfo(), new HandoverPass(Name));
});

} // namespace gcnsched

#endif
