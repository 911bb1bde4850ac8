// Puts a function into an order that has passed the dependence check.

#ifndef GCNSCHED_REPLAY_H
#define GCNSCHED_REPLAY_H

#include "Steps.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

#include <map>

namespace gcnsched {
using namespace llvm;

class Replay {
public:
  Replay(MachineFunction &Function, const Order &Old, Order New)
      : Function(Function), Old(Old), New(std::move(New)) {}

  void apply(LiveIntervals &Intervals) {
    cloneAndRemove();
    for (const auto &[Block, Steps] : zip(Function, New)) {
      // The allocator finds a block's prologue by its first instructions, so none goes among them.
      bool IsPastPrologue = false;
      for (const Step &Each : Steps) {
        if (Each.Gap && !Each.Origin->isTerminator())
          appendGap(Block, *Each.Gap);
        else if (Each.IsPinned && IsPastPrologue && !Each.Origin->isTerminator())
          appendGap(Block, 0);
        append(Block, Each);
        IsPastPrologue |= Each.Origin->mayLoadOrStore() || Each.Origin->isConvergent();
      }
    }
    for (const Register Each : Orphans)
      if (Function.getRegInfo().def_empty(Each))
        Function.getRegInfo().markUsesInDebugValueAsUndef(Each);
    // Updating the intervals move by move leaves other ones than a fresh count, and costs waves.
    Intervals.getSlotIndexes()->reanalyze(Function);
    Intervals.reanalyze(Function);
  }

private:
  /// Afterwards the origin of a copy is its own clone, which is in no block yet.
  void cloneAndRemove() {
    DenseSet<const MachineInstr *> Kept;
    for (std::vector<Step> &Steps : New) {
      for (Step &Each : Steps) {
        if (Each.IsCopy)
          Each.Origin = Function.CloneMachineInstr(Each.Origin);
        Kept.insert(Each.Origin);
      }
    }
    for (const std::vector<Step> &Steps : Old) {
      for (const Step &Each : Steps) {
        if (Kept.contains(Each.Origin))
          continue;
        for (const MachineOperand &Def : Each.Origin->all_defs())
          if (Def.getReg().isVirtual())
            Orphans.push_back(Def.getReg());
        Each.Origin->eraseFromParent();
      }
    }
  }

  /// Debug values stay behind the instruction that they followed.
  void append(MachineBasicBlock &Block, const Step &Each) {
    const MachineBasicBlock::iterator End = Block.end();
    if (Each.IsCopy) {
      Block.push_back(Each.Origin);
    } else {
      const MachineBasicBlock::iterator First(Each.Origin);
      Block.splice(End, &Block, First, next_nodbg(First, End, /*SkipPseudoOp=*/false));
    }
    forgetAddressOfTransfer(*Each.Origin);
    Each.forEachRegister(*Each.Origin, [&](MachineOperand &Operand, OperandEdit Edit) {
      if (Edit.Version != 0)
        Operand.setReg(versionOf(Operand.getReg(), Edit.Version));
      if (Edit.FlipsUndef)
        Operand.setIsUndef(!Operand.isUndef());
      if (Operand.isUse())
        Operand.setIsKill(false);
      else if (Operand.getReg().isVirtual())
        Operand.setIsDead(false);
    });
  }

  /// A scheduling barrier and, if there are wait states, those and another barrier.
  void appendGap(MachineBasicBlock &Block, unsigned WaitStates) {
    const TargetInstrInfo &Opcodes = *Function.getSubtarget().getInstrInfo();
    static const unsigned Barrier = [&] {
      unsigned Opcode = 0;
      while (Opcodes.getName(Opcode) != "SCHED_BARRIER")
        ++Opcode;
      return Opcode;
    }();
    BuildMI(&Block, DebugLoc(), Opcodes.get(Barrier)).addImm(0);
    if (WaitStates == 0)
      return;
    Opcodes.insertNoops(Block, Block.end(), WaitStates);
    BuildMI(&Block, DebugLoc(), Opcodes.get(Barrier)).addImm(0);
  }

  /// Some transfers name only one of their two memories, so LLVM's scheduler after allocation
  /// would carry them past the stores that feed them.
  void forgetAddressOfTransfer(MachineInstr &Instruction) {
    if (!Instruction.hasOneMemOperand() || !nameOf(Instruction).contains("_LDS"))
      return;
    const MachineMemOperand *Access = Instruction.memoperands().front();
    const MachinePointerInfo Anywhere(Access->getAddrSpace());
    Instruction.setMemRefs(Function,
                           Function.getMachineMemOperand(Access, Anywhere, Access->getSize()));
  }

  Register versionOf(Register Original, unsigned Version) {
    Register &Clone = Versions[{Original.id(), Version}];
    if (!Clone)
      Clone = Function.getRegInfo().cloneVirtualRegister(Original);
    return Clone;
  }

  MachineFunction &Function;
  const Order &Old;
  Order New;
  SmallVector<Register> Orphans; // They have lost a def.
  std::map<std::pair<unsigned, unsigned>, Register> Versions;
};

} // namespace gcnsched

#endif
