// The plug-in's own test of what an order does to memory, side effects and waits.
//
// It runs after the test of registers, which has shown that each block keeps its instructions, and
// that none which is copied or removed touches memory.

#ifndef GCNSCHED_MEMORYORDER_H
#define GCNSCHED_MEMORYORDER_H

#include "Accesses.h"
#include "Steps.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/Regex.h"

#include <map>

namespace gcnsched {
using namespace llvm;

class MemoryOrderCheck {
public:
  MemoryOrderCheck(const MachineSchedContext &Context, const Order &Old) : Oracle(Context) {
    for (const std::vector<Step> &Steps : Old) {
      Place Next;
      for (const Step &Each : Steps) {
        Places[Each.Origin] = Next;
        Next.advance(*Each.Origin);
        if (loadsUnseen(*Each.Origin))
          for (const MachineOperand &Def : Each.Origin->all_defs())
            Unseen.insert(Def.getReg());
      }
    }
  }

  /// Why the new order may not replace the old one. Empty if it may.
  StringRef objection(const Order &New) const {
    for (const std::vector<Step> &Steps : New) {
      Place Next;
      std::map<size_t, Access> Placed; // By their old positions.
      for (const Step &Each : Steps) {
        const MachineInstr &Instruction = *Each.Origin;
        const Place Old = Places.lookup(&Instruction);
        const Effect Kind = effectOf(Instruction);
        if (Kind != Effect::None && Next.Barriers != Old.Barriers)
          return "it moves an access or a side effect across a barrier";
        if (Next.Waits < Old.Waits && usesUnseenLoad(Instruction))
          return "it uses the result of a load in inline assembly before its wait";
        if (Kind == Effect::Reads || Kind == Effect::Writes)
          if (!mayBeOvertaken(Accesses::describe(Instruction), Old.Position, Placed))
            return "it swaps two accesses that may overlap in this compile";
        Next.advance(Instruction);
      }
    }
    return "";
  }

private:
  /// What stands before an instruction in its block.
  struct Place {
    size_t Position = 0;
    size_t Barriers = 0;
    size_t Waits = 0;

    void advance(const MachineInstr &Past) {
      ++Position;
      if (effectOf(Past) != Effect::Barrier)
        return;
      ++Barriers;
      if (nameOf(Past).starts_with("S_WAIT") || assemblyOf(Past).contains_insensitive("s_wait"))
        ++Waits;
    }
  };

  /// Tests an access against all that were behind it and are now before it, and places it.
  bool mayBeOvertaken(const Access &Own, size_t Position, std::map<size_t, Access> &Placed) const {
    const auto Later = make_range(std::next(Placed.emplace(Position, Own).first), Placed.end());
    return all_of(Later, [&](const auto &Other) { return Oracle.maySwap(Own, Other.second); });
  }

  /// LLVM does not know that such an instruction ends later, so it adds no wait of its own.
  static bool loadsUnseen(const MachineInstr &Instruction) {
    static const Regex Memory("(^|[^a-z_])(global_|t?buffer_|flat_|scratch_|image_|ds_|s_(load|"
                              "buffer|scratch|atomic|mem))",
                              Regex::IgnoreCase);
    const StringRef Text = assemblyOf(Instruction);
    const size_t LastWait = Text.rfind_insensitive("s_wait");
    return !Text.empty() &&
           Memory.match(LastWait == StringRef::npos ? Text : Text.substr(LastWait));
  }

  bool usesUnseenLoad(const MachineInstr &Instruction) const {
    return any_of(const_mi_bundle_ops(Instruction), [&](const MachineOperand &Operand) {
      return Operand.isReg() && Unseen.contains(Operand.getReg());
    });
  }

  Accesses Oracle;
  DenseMap<const MachineInstr *, Place> Places;
  DenseSet<Register> Unseen; // Those that loads in inline assembly write.
};

} // namespace gcnsched

#endif
