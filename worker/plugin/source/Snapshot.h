// Tells whether passes have done more to a function than reorder its blocks' instructions.

#ifndef GCNSCHED_SNAPSHOT_H
#define GCNSCHED_SNAPSHOT_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

#include <optional>
#include <vector>

namespace gcnsched {
using namespace llvm;

class Snapshot {
public:
  Snapshot() = default;

  explicit Snapshot(const MachineFunction &Function) : Source(&Function.getFunction()) {
    for (const MachineBasicBlock &Block : Function)
      for (const MachineInstr &Instruction : Block)
        if (!Instruction.isDebugInstr())
          Entries.try_emplace(&Instruction, Entry{Entries.size(), contentOf(Instruction)});
  }

  /// The earlier number of each instruction, as steps count. Nothing if more has changed.
  std::optional<std::vector<unsigned>> orderIn(const MachineFunction &Function) const {
    if (&Function.getFunction() != Source)
      return std::nullopt;
    std::vector<unsigned> Order;
    for (const MachineBasicBlock &Block : Function) {
      for (const MachineInstr &Instruction : Block) {
        if (Instruction.isDebugInstr())
          continue;
        const auto Found = Entries.find(&Instruction);
        if (Found == Entries.end() || Found->second.Content != contentOf(Instruction))
          return std::nullopt;
        Order.push_back(Found->second.Number);
      }
    }
    if (Order.size() != Entries.size())
      return std::nullopt;
    return Order;
  }

private:
  struct Entry {
    unsigned Number;
    hash_code Content;
  };

  /// It leaves out the flags that follow from an order, such as `undef`.
  static hash_code contentOf(const MachineInstr &Instruction) {
    const MachineRegisterInfo &Registers = Instruction.getMF()->getRegInfo();
    hash_code Hash = hash_combine(Instruction.getOpcode(), Instruction.getParent());
    for (const MachineOperand &Operand : const_mi_bundle_ops(Instruction)) {
      const bool IsVirtual = Operand.isReg() && Operand.getReg().isVirtual();
      Hash = hash_combine(Hash, Operand,
                          IsVirtual ? Registers.getRegClassOrNull(Operand.getReg()) : nullptr);
    }
    return Hash;
  }

  const Function *Source = nullptr;
  DenseMap<const MachineInstr *, Entry> Entries;
};

} // namespace gcnsched

#endif
