// The plug-in's own test of an order, on LLVM's view of the registers. It changes nothing.
//
// Both orders are run through, block by block. Each lane that an instruction reads, and each that
// leaves the block, must come from the same instruction as before. A copy counts as its origin,
// which is sound if it is pure and each of its registers has one def that dominates all reads.

#ifndef GCNSCHED_DEPENDENCES_H
#define GCNSCHED_DEPENDENCES_H

#include "Steps.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/LiveRegUnits.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/MachineScheduler.h"

namespace gcnsched {
using namespace llvm;

/// The instruction that wrote a lane, or one of the constants below.
using Writer = uintptr_t;
constexpr Writer Undefined = 0, LiveIn = 1, Unknown = 2;

/// What the instructions see when a function runs in some order.
class Trace {
public:
  /// Repeated has the registers of the instructions that are copied or removed.
  Trace(const MachineSchedContext &Context, const DenseSet<Register> &Repeated, const Order &Blocks)
      : Context(Context), Registers(Context.MF->getRegInfo()),
        Target(*Registers.getTargetRegisterInfo()), Repeated(Repeated) {
    for (const auto &[Block, Steps] : zip(*Context.MF, Blocks))
      for (const Step &Each : Steps)
        noteOnlyDefs(Block, Each);
    for (const auto &[Block, Steps] : zip(*Context.MF, Blocks)) {
      Current = &Block;
      Lanes.clear();
      Units.clear();
      Boundary = LiveIn;
      for (const Step &Each : Steps)
        run(Each);
      leave();
    }
  }

  struct Reads {
    const void *Reader; // An instruction, or a block for what leaves it.
    SmallVector<Writer, 8> Virtual;
    SmallVector<Writer, 4> Physical; // And the last boundary. A copy has none.
  };
  std::vector<Reads> Seen;
  bool HasSingleDefs = true;

private:
  using Name = std::pair<Register, unsigned>; // With its version.
  struct OnlyDef {
    LaneBitmask Mask;
    const MachineBasicBlock *Block;
    const MachineInstr *Origin;
  };

  void noteOnlyDefs(const MachineBasicBlock &Block, const Step &Each) {
    Each.forEachRegister(*Each.Origin, [&](const MachineOperand &Operand, OperandEdit Edit) {
      if (!Operand.isDef() || !Repeated.contains(Operand.getReg()))
        return;
      SmallVector<OnlyDef, 1> &Defs = OnlyDefs[{Operand.getReg(), Edit.Version}];
      for (const OnlyDef &Earlier : Defs)
        HasSingleDefs &= !isUndef(Operand, Edit) && (Earlier.Mask & maskOf(Operand)).none();
      Defs.push_back({maskOf(Operand), &Block, Each.Origin});
    });
  }

  void run(const Step &Each) {
    MachineInstr &Origin = *Each.Origin;
    const auto Self = reinterpret_cast<Writer>(&Origin);
    Reads &Own = Seen.emplace_back(Reads{&Origin, {}, {}});
    Each.forEachRegister(Origin, [&](const MachineOperand &Operand, OperandEdit Edit) {
      if (Operand.getReg().isVirtual())
        read(Operand, Edit, Own);
      else if (!Each.IsCopy && Operand.readsReg())
        readUnits(Operand.getReg(), Own);
    });
    // The defs of a bundle take effect together, so none discards what another has written.
    Each.forEachRegister(Origin, [&](const MachineOperand &Operand, OperandEdit Edit) {
      if (Operand.isDef() && Operand.getReg().isVirtual() && isUndef(Operand, Edit))
        write({Operand.getReg(), Edit.Version}, LaneBitmask::getAll(), Undefined);
    });
    Each.forEachRegister(Origin, [&](const MachineOperand &Operand, OperandEdit Edit) {
      if (Operand.isDef() && Operand.getReg().isVirtual())
        write({Operand.getReg(), Edit.Version}, maskOf(Operand), Self);
      else if (Operand.isDef() && !Target.isConstantPhysReg(Operand.getReg()))
        for (const auto Unit : Target.regunits(Operand.getReg()))
          Units[static_cast<unsigned>(Unit)] = Self;
    });
    if (!Each.IsCopy)
      Own.Physical.push_back(Boundary);
    if (isBoundary(Origin))
      Boundary = Self;
  }

  void read(const MachineOperand &Operand, OperandEdit Edit, Reads &Own) {
    const SmallVector<Writer, 4> &Writers = writersOf({Operand.getReg(), Edit.Version});
    if (Operand.isDef()) {
      // Without `undef`, a partial def needs a value to go on from.
      const bool Begun =
          any_of(Writers, [](Writer Each) { return Each != Undefined && Each != Unknown; });
      if (Operand.getSubReg())
        Own.Virtual.push_back(Begun || isUndef(Operand, Edit) ? LiveIn : Undefined);
    } else if (Operand.readsReg()) {
      forEachLane(maskOf(Operand), [&](unsigned Lane) { Own.Virtual.push_back(Writers[Lane]); });
    }
  }

  void readUnits(Register Physical, Reads &Own) const {
    for (const auto Unit : Target.regunits(Physical))
      Own.Physical.push_back(std::max(LiveIn, Units.lookup(static_cast<unsigned>(Unit))));
  }

  void write(Name Written, LaneBitmask Mask, Writer Self) {
    SmallVector<Writer, 4> &Writers = writersOf(Written);
    Mask &= Registers.getMaxLaneMaskForVReg(Written.first);
    forEachLane(Mask, [&](unsigned Lane) { Writers[Lane] = Self; });
  }

  /// Reads what the block's defs leave to its successors.
  void leave() {
    Reads &Own = Seen.emplace_back(Reads{Current, {}, {}});
    LiveRegUnits LiveOut(Target);
    LiveOut.addLiveOuts(*Current);
    const SlotIndex End = Context.LIS->getMBBEndIdx(Current).getPrevSlot();
    for (const MachineInstr &Instruction : Current->instrs()) {
      for (const MachineOperand &Def : Instruction.all_defs()) {
        const Register Written = Def.getReg();
        if (Written.isVirtual() && !Repeated.contains(Written))
          forEachLane(liveLanes(Written, End),
                      [&](unsigned Lane) { Own.Virtual.push_back(writersOf({Written, 0})[Lane]); });
        else if (Written.isPhysical() &&
                 (Registers.isReserved(Written) || !LiveOut.available(Written)))
          readUnits(Written, Own);
      }
    }
  }

  SmallVector<Writer, 4> &writersOf(Name Wanted) {
    const auto [Found, IsNew] = Lanes.try_emplace(Wanted);
    SmallVector<Writer, 4> &Writers = Found->second;
    if (!IsNew)
      return Writers;
    const Register Original = Wanted.first;
    Writers.assign(Registers.getMaxLaneMaskForVReg(Original).getHighestLane() + 1, Undefined);
    if (!Repeated.contains(Original))
      forEachLane(liveLanes(Original, Context.LIS->getMBBStartIdx(Current)),
                  [&](unsigned Lane) { Writers[Lane] = LiveIn; });
    for (const OnlyDef &Def : OnlyDefs.lookup(Wanted)) {
      const bool Precedes = Context.MDT->properlyDominates(Def.Block, Current);
      const Writer Source = Precedes ? reinterpret_cast<Writer>(Def.Origin) : Unknown;
      forEachLane(Def.Mask, [&](unsigned Lane) { Writers[Lane] = Source; });
    }
    return Writers;
  }

  LaneBitmask liveLanes(Register Virtual, SlotIndex Place) const {
    const LiveInterval &Interval = Context.LIS->getInterval(Virtual);
    LaneBitmask Live;
    if (!Interval.hasSubRanges() && Interval.liveAt(Place))
      Live = LaneBitmask::getAll();
    for (const LiveInterval::SubRange &Part : Interval.subranges())
      if (Part.liveAt(Place))
        Live |= Part.LaneMask;
    return Live & Registers.getMaxLaneMaskForVReg(Virtual);
  }

  LaneBitmask maskOf(const MachineOperand &Operand) const {
    const LaneBitmask All = Registers.getMaxLaneMaskForVReg(Operand.getReg());
    return Operand.getSubReg() ? All & Target.getSubRegIndexLaneMask(Operand.getSubReg()) : All;
  }

  static bool isUndef(const MachineOperand &Operand, OperandEdit Edit) {
    return Operand.isUndef() != Edit.FlipsUndef;
  }

  template <typename Visitor> static void forEachLane(LaneBitmask Mask, Visitor Visit) {
    for (uint64_t Bits = Mask.getAsInteger(); Bits; Bits &= Bits - 1)
      Visit(countr_zero(Bits));
  }

  const MachineSchedContext &Context;
  const MachineRegisterInfo &Registers;
  const TargetRegisterInfo &Target;
  const DenseSet<Register> &Repeated;
  DenseMap<Name, SmallVector<OnlyDef, 1>> OnlyDefs;
  const MachineBasicBlock *Current = nullptr;
  DenseMap<Name, SmallVector<Writer, 4>> Lanes;
  DenseMap<unsigned, Writer> Units;
  Writer Boundary = LiveIn;
};

class DependenceCheck {
public:
  DependenceCheck(const MachineSchedContext &Context, const Order &Old, const Order &New)
      : Context(Context), Old(Old), New(New), ChangesMode(changesMode(*Context.MF)) {}

  /// Why the new order may not replace the old one. Empty if it may.
  StringRef objection() {
    if (!placesEachOnce())
      return "it repeats an instruction, or moves one out of its block or past a terminator";
    if (!repeatsOnlyPure())
      return "it copies or removes an instruction that is not pure";
    if (!editsOnlyWhatItMay())
      return "it edits an operand that must stay";
    const Trace Before(Context, Repeated, Old);
    const Trace After(Context, Repeated, New);
    if (!Before.HasSingleDefs || !After.HasSingleDefs)
      return "it copies or removes an instruction whose registers change";
    return agree(Before, After) ? "" : "it breaks a register dependence or crosses a boundary";
  }

private:
  /// If so, a copy of floating-point arithmetic may round otherwise than its origin.
  static bool changesMode(const MachineFunction &Function) {
    for (const MachineBasicBlock &Block : Function)
      for (const MachineInstr &Each : Block.instrs())
        for (const StringRef Text : {nameOf(Each), assemblyOf(Each)})
          for (const StringRef Word : {"s_setreg", "s_round_mode", "s_denorm_mode"})
            if (Each.isCall() || Text.contains_insensitive(Word))
              return true;
    return false;
  }

  /// LLVM itself leaves instructions behind an S_ENDPGM within a block. Those may stay there.
  DenseSet<const MachineInstr *> behindTerminators() const {
    DenseSet<const MachineInstr *> Found;
    for (const std::vector<Step> &Steps : Old) {
      bool Ended = false;
      for (const Step &Each : Steps) {
        if (Ended)
          Found.insert(Each.Origin);
        Ended |= Each.Origin->isTerminator();
      }
    }
    return Found;
  }

  bool placesEachOnce() {
    const DenseSet<const MachineInstr *> Behind = behindTerminators();
    for (const auto &[Block, Steps] : zip(*Context.MF, New)) {
      bool Ended = false;
      for (const Step &Each : Steps) {
        const MachineInstr &Origin = *Each.Origin;
        if (!Each.IsCopy && (Origin.getParent() != &Block || !Kept.insert(&Origin).second))
          return false;
        if (Ended && !Origin.isTerminator() && (Each.IsCopy || !Behind.contains(&Origin)))
          return false;
        Ended |= Origin.isTerminator();
      }
    }
    return true;
  }

  bool repeatsOnlyPure() {
    for (const Order *Blocks : {&Old, &New})
      for (const std::vector<Step> &Steps : *Blocks)
        for (const Step &Each : Steps)
          if ((Each.IsCopy || !Kept.contains(Each.Origin)) && !noteRepeated(*Each.Origin))
            return false;
    return true;
  }

  /// Returns whether it is pure.
  bool noteRepeated(const MachineInstr &Instruction) {
    const TargetRegisterInfo &Target = *Context.MF->getSubtarget().getRegisterInfo();
    for (const MachineOperand &Operand : Instruction.operands()) {
      if (Operand.isReg() && Operand.getReg().isVirtual())
        Repeated.insert(Operand.getReg());
      else if (Operand.isReg() && Operand.getReg() && !Target.isConstantPhysReg(Operand.getReg()))
        if (Operand.isDef() || !Context.MF->getRegInfo().isReserved(Operand.getReg()) ||
            (ChangesMode && StringRef(Target.getName(Operand.getReg())) == "MODE"))
          return false;
    }
    return !Instruction.isBundle() && !Instruction.mayLoadOrStore() && !isBoundary(Instruction) &&
           !Instruction.hasUnmodeledSideEffects() && !Instruction.mayRaiseFPException();
  }

  bool editsOnlyWhatItMay() const {
    bool May = true;
    for (const std::vector<Step> &Steps : New)
      for (const Step &Each : Steps)
        Each.forEachRegister(*Each.Origin, [&](const MachineOperand &Operand, OperandEdit Edit) {
          May &= !Edit.FlipsUndef || (Operand.isDef() && Operand.getSubReg() != 0);
          May &= Edit.Version == 0 || Repeated.contains(Operand.getReg());
        });
    return May;
  }

  static bool agree(const Trace &Before, const Trace &After) {
    DenseMap<const void *, const Trace::Reads *> Expected;
    for (const Trace::Reads &Each : Before.Seen)
      Expected[Each.Reader] = &Each;
    for (const Trace::Reads &Now : After.Seen) {
      const Trace::Reads &Then = *Expected.at(Now.Reader);
      if (!Now.Physical.empty() && Now.Physical != Then.Physical)
        return false;
      for (const auto &[Wanted, Found] : zip(Then.Virtual, Now.Virtual))
        if (Found == Unknown || (Wanted != Found && Wanted != Undefined))
          return false;
    }
    return true;
  }

  const MachineSchedContext &Context;
  const Order &Old;
  const Order &New;
  bool ChangesMode;
  DenseSet<const MachineInstr *> Kept;
  DenseSet<Register> Repeated;
};

} // namespace gcnsched

#endif
