// A stored order, as steps over the instructions of the function in hand.

#ifndef GCNSCHED_STEPS_H
#define GCNSCHED_STEPS_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/InlineAsm.h"

#include <optional>
#include <utility>
#include <vector>

namespace gcnsched {
using namespace llvm;

inline bool isBoundary(const MachineInstr &Instruction) {
  const MachineFunction &Function = *Instruction.getMF();
  const TargetInstrInfo &Target = *Function.getSubtarget().getInstrInfo();
  return Instruction.isCall() || Instruction.isTerminator() ||
         Target.isSchedulingBoundary(Instruction, Instruction.getParent(), Function);
}

/// AMDGPU's opcode numbers are in no installed header, so instructions are told by their names.
inline StringRef nameOf(const MachineInstr &Instruction) {
  return Instruction.getMF()->getSubtarget().getInstrInfo()->getName(Instruction.getOpcode());
}

/// Empty for any other instruction than inline assembly.
inline StringRef assemblyOf(const MachineInstr &Instruction) {
  return Instruction.isInlineAsm()
             ? Instruction.getOperand(InlineAsm::MIOp_AsmString).getSymbolName()
             : "";
}

/// What a step does to one operand that is a virtual register.
struct OperandEdit {
  unsigned Version = 0; // Any other stands for a new register of the same class.
  bool FlipsUndef = false;
};

struct Step {
  MachineInstr *Origin; // A bundle counts as one instruction.
  bool IsCopy = false;
  SmallVector<OperandEdit, 0> Edits; // One for each virtual register operand, or none.
  bool IsPinned = false;             // A scheduling barrier goes before it.
  std::optional<uint8_t> Gap;        // So many wait states go before it, between two barriers.

  /// Calls Visit with each operand of Instruction, which is the origin or a clone, and its edit.
  template <typename Visitor> void forEachRegister(MachineInstr &Instruction, Visitor Visit) const {
    size_t Number = 0;
    // NOLINTNEXTLINE(misc-const-correctness): some visitors change it.
    for (MachineOperand &Operand : mi_bundle_ops(Instruction)) {
      if (!Operand.isReg() || !Operand.getReg() || Operand.isDebug())
        continue;
      const bool IsEdited = Operand.getReg().isVirtual() && !Edits.empty();
      Visit(Operand, IsEdited ? Edits[Number++] : OperandEdit());
    }
  }
};

/// The steps of each block, in layout order.
using Order = std::vector<std::vector<Step>>;

inline Order currentOrder(MachineFunction &Function) {
  Order Blocks;
  for (MachineBasicBlock &Block : Function) {
    std::vector<Step> &Steps = Blocks.emplace_back();
    for (MachineInstr &Instruction : Block)
      if (!Instruction.isDebugInstr())
        Steps.push_back({&Instruction, false, {}, false, {}});
  }
  return Blocks;
}

/// Reads a series such as `!0@2=1`.
inline bool readEdits(StringRef Text, Step &Edited) {
  size_t Count = 0;
  Edited.forEachRegister(*Edited.Origin, [&](const MachineOperand &Operand, OperandEdit) {
    Count += Operand.getReg().isVirtual() ? 1 : 0;
  });
  Edited.Edits.resize(Count);
  while (!Text.empty()) {
    const bool Flips = Text.consume_front("!");
    size_t Number = 0;
    if ((!Flips && !Text.consume_front("@")) || Text.consumeInteger(10, Number) || Number >= Count)
      return false;
    OperandEdit &Edit = Edited.Edits[Number];
    Edit.FlipsUndef |= Flips;
    if (!Flips && (!Text.consume_front("=") || Text.consumeInteger(10, Edit.Version)))
      return false;
  }
  return true;
}

/// Takes a number, or a range such as `3-7`, off the start of the text.
inline bool consumeRange(StringRef &Text, size_t &First, size_t &Last) {
  if (Text.consumeInteger(10, First))
    return false;
  Last = First;
  if (Text.consume_front("-") && Text.consumeInteger(10, Last))
    return false;
  return First <= Last;
}

/// Nothing if the text is malformed, or names what the function does not have.
inline std::optional<Order> readOrder(StringRef Text, const Order &Current) {
  std::vector<MachineInstr *> Instructions;
  for (const std::vector<Step> &Steps : Current)
    for (const Step &Each : Steps)
      Instructions.push_back(Each.Origin);
  Order Blocks(1);
  bool IsPinned = false;
  std::optional<uint8_t> Gap;
  for (StringRef Word : split(Text, ' ')) {
    if (Word == "/") {
      Blocks.emplace_back();
      continue;
    }
    if (Word == "|") {
      IsPinned = true;
      continue;
    }
    if (Word.consume_front("~")) {
      if (Word.getAsInteger(10, Gap.emplace()))
        return std::nullopt;
      continue;
    }
    const bool IsCopy = Word.consume_front("+");
    size_t First = 0;
    size_t Last = 0;
    if (!consumeRange(Word, First, Last) || Last >= Instructions.size())
      return std::nullopt;
    for (size_t Number = First; Number <= Last; ++Number)
      Blocks.back().push_back({Instructions[Number],
                               IsCopy,
                               {},
                               std::exchange(IsPinned, false),
                               std::exchange(Gap, std::nullopt)});
    if (!Word.empty() && !readEdits(Word, Blocks.back().back()))
      return std::nullopt;
  }
  if (Blocks.size() != Current.size())
    return std::nullopt;
  return Blocks;
}

} // namespace gcnsched

#endif
