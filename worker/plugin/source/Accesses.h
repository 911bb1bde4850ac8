// Which two instructions may change places as far as memory is concerned, in this very compile.
//
// Nothing here comes from gcnsched's search. A pair is apart by a rule that needs no IR, or by the
// compile's own alias analysis, under the same options as LLVM's scheduler.

#ifndef GCNSCHED_ACCESSES_H
#define GCNSCHED_ACCESSES_H

#include "Steps.h"

#include "llvm/ADT/APInt.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/CodeGen/MachineScheduler.h"
#include "llvm/Support/CommandLine.h"

namespace gcnsched {
using namespace llvm;

enum class Effect : uint8_t { None, MayTrap, Reads, Writes, Barrier };

inline Effect effectOf(const MachineInstr &Instruction) {
  if (Instruction.isCall() || Instruction.hasUnmodeledSideEffects()) {
    // These emit no code. They claim side effects only so that other passes leave them alone.
    const StringRef Name = nameOf(Instruction);
    const bool IsMarker = Name.starts_with("SCHED_") || Name == "IGLP_OPT";
    return IsMarker ? Effect::None : Effect::Barrier;
  }
  if (!Instruction.mayLoadOrStore())
    return Instruction.mayRaiseFPException() ? Effect::MayTrap : Effect::None;
  if (Instruction.isDereferenceableInvariantLoad())
    return Effect::None;
  if (Instruction.hasOrderedMemoryRef())
    return Effect::Barrier;
  return Instruction.mayStore() ? Effect::Writes : Effect::Reads;
}

struct Access {
  const MachineInstr *Instruction;
  bool Writes;
  bool IsTransfer;  // Between LDS and another memory.
  unsigned Named;   // The memories that its operands name, as bits.
  unsigned Unnamed; // The side of a transfer that no operand describes.
};

class Accesses {
public:
  explicit Accesses(const MachineSchedContext &Context)
      : Analysis(option("enable-aa-sched-mi", Context.MF->getSubtarget().useAA()) ? Context.AA
                                                                                  : nullptr),
        UsesMetadata(option("use-tbaa-in-sched-mi", true)) {}

  static Access describe(const MachineInstr &Instruction) {
    const StringRef Name = nameOf(Instruction);
    Access Found{&Instruction, Instruction.mayStore(), Name.contains("_LDS"), 0, 0};
    if (Found.IsTransfer)
      Found.Unnamed = Lds | (Name.starts_with("SCRATCH") ? Scratch : Device);
    for (const MachineMemOperand *Operand : Instruction.memoperands()) {
      Found.Named |= memoriesOf(Operand->getAddrSpace());
      if (Operand->getAddrSpace() != FlatSpace)
        Found.Unnamed &= ~memoriesOf(Operand->getAddrSpace());
    }
    return Found;
  }

  bool maySwap(const Access &One, const Access &Other) const {
    if (!One.Writes && !Other.Writes)
      return true;
    // Kernels wait for their transfers by count, so those keep their order.
    if ((One.IsTransfer && Other.IsTransfer) || (One.Unnamed & Other.Named) ||
        (Other.Unnamed & One.Named))
      return false;
    return !(One.Named & Other.Named) ||
           !One.Instruction->mayAlias(Analysis, *Other.Instruction, UsesMetadata);
  }

private:
  static constexpr unsigned Device = 1, Lds = 2, Scratch = 4, Gds = 8;
  static constexpr unsigned FlatSpace = 0, GdsSpace = 2, LdsSpace = 3, ScratchSpace = 5,
                            LastKnownSpace = 9;

  static unsigned memoriesOf(unsigned AddressSpace) {
    switch (AddressSpace) {
    case FlatSpace:
      return Device | Lds | Scratch;
    case GdsSpace:
      return Gds;
    case LdsSpace:
      return Lds;
    case ScratchSpace:
      return Scratch;
    default:
      return AddressSpace <= LastKnownSpace ? Device : ~0U;
    }
  }

  /// The value of one of LLVM's own switches, if the command line sets it.
  static bool option(StringRef Name, bool Otherwise) {
    const cl::Option *Found = cl::getRegisteredOptions().lookup(Name);
    if (!Found || Found->getNumOccurrences() == 0)
      return Otherwise;
    return static_cast<const cl::opt<bool> *>(Found)->getValue();
  }

  AAResults *Analysis;
  bool UsesMetadata;
};

/// For the search, so that it proposes no order that the plug-in would refuse.
///
/// Each access gets a word NUMBER:MASK. Bit n of the mask, which is in hex, says that it may pass
/// the access n + 1 words back.
inline void printSwaps(raw_ostream &Out, const MachineSchedContext &Context) {
  constexpr size_t Reach = 512; // This keeps the work linear.
  const Accesses Oracle(Context);
  size_t Number = 0;
  for (const std::vector<Step> &Steps : currentOrder(*Context.MF)) {
    std::vector<Access> Run;
    for (const Step &Each : Steps) {
      const Effect Kind = effectOf(*Each.Origin);
      if (Kind == Effect::Barrier || isBoundary(*Each.Origin)) {
        Run.clear();
      } else if (Kind == Effect::Reads || Kind == Effect::Writes) {
        const Access Own = Accesses::describe(*Each.Origin);
        APInt Mask(Reach, 0);
        for (size_t Back = 0; Back < std::min(Reach, Run.size()); ++Back)
          Mask.setBitVal(Back, Oracle.maySwap(Run[Run.size() - 1 - Back], Own));
        Out << ' ' << Number << ':' << toString(Mask, 16, /*Signed=*/false);
        Run.push_back(Own);
      }
      ++Number;
    }
  }
}

} // namespace gcnsched

#endif
