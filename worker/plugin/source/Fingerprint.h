// A hash of every fact about a function that gcnsched's legality check may rely on.
//
// That is the machine code, and the IR behind each memory operand: how its pointer is computed,
// and its alias scopes and types. Registers, values and metadata count by their structure alone,
// so names, debug information and the rest of the module change nothing.

#ifndef GCNSCHED_FINGERPRINT_H
#define GCNSCHED_FINGERPRINT_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/SHA256.h"
#include "llvm/Target/TargetMachine.h"

namespace gcnsched {
using namespace llvm;

class Fingerprint {
public:
  explicit Fingerprint(const MachineFunction &Function)
      : Function(Function), Target(Function.getSubtarget()), Facts(Bytes) {
    addTarget();
    for (const MachineBasicBlock &Block : Function)
      addBlock(Block);
    // These lists grow while they are walked. Recursion could overflow the stack.
    for (size_t Next = 0; Next < Values.size(); ++Next) // NOLINT(modernize-loop-convert)
      addValue(*Values[Next]);
    for (size_t Next = 0; Next < Nodes.size(); ++Next) // NOLINT(modernize-loop-convert)
      addMetadata(*Nodes[Next]);
  }

  std::string hex() const {
    const auto Hash = SHA256::hash(arrayRefFromStringRef(Bytes));
    return toHex(ArrayRef(Hash).take_front(16), /*LowerCase=*/true);
  }

private:
  void addTarget() {
    add(LLVM_VERSION_MAJOR, Target.getTargetTriple().getOS(), Target.getCPU());
    // lld keeps the spelling that it gives an older LLVM's layout, where llc takes the target's.
    const DataLayout &Own = Function.getDataLayout();
    const DataLayout Usual = Function.getTarget().createDataLayout();
    add((Own == Usual ? Usual : Own).getStringRepresentation());
    for (size_t Bit = 0; Bit < Target.getFeatureBits().size(); ++Bit)
      if (Target.getFeatureBits()[Bit])
        add(Bit + 1);
    add(0, Function.getFunction().getCallingConv(), Function.size());
    // An order is legal without these, but it was chosen for the registers that they allow.
    for (const char *Limit : {"amdgpu-flat-work-group-size", "amdgpu-waves-per-eu",
                              "amdgpu-num-vgpr", "amdgpu-num-sgpr", "amdgpu-lds-size"})
      add(Function.getFunction().getFnAttribute(Limit).getValueAsString());
  }

  void addBlock(const MachineBasicBlock &Block) {
    add(numberOf(&Block), Block.succ_size());
    for (const MachineBasicBlock *Successor : Block.successors())
      add(numberOf(Successor));
    for (const MachineBasicBlock::RegisterMaskPair &LiveIn : Block.liveins())
      add(StringRef(Target.getRegisterInfo()->getName(LiveIn.PhysReg)));
    add(StringRef());
    for (const MachineInstr &Instruction : Block.instrs()) {
      if (Instruction.isDebugInstr())
        continue;
      add(Target.getInstrInfo()->getName(Instruction.getOpcode()), Instruction.getFlags());
      add(Instruction.getDesc().getFlags(), Instruction.getNumMemOperands());
      for (const MachineMemOperand *Access : Instruction.memoperands())
        addAccess(*Access);
      for (const MachineOperand &Operand : Instruction.operands())
        if (!Operand.isMetadata())
          addOperand(Operand);
      add(0);
    }
    add(StringRef());
  }

  void addOperand(const MachineOperand &Operand) {
    add(Operand.getType() + 1, Operand.getTargetFlags());
    if (Operand.isReg())
      addRegister(Operand);
    else if (isFenceScope(Operand))
      addScope(Operand.getImm());
    else if (Operand.isImm())
      add(Operand.getImm());
    else if (Operand.isMBB())
      add(numberOf(Operand.getMBB()));
    else if (Operand.isFI() || Operand.isJTI())
      add(Operand.getIndex());
    else if (Operand.isCPI() || Operand.isTargetIndex())
      add(Operand.getIndex(), Operand.getOffset());
    else if (Operand.isGlobal())
      add(numberOf<Value>(Operand.getGlobal(), Values), Operand.getOffset());
    else if (Operand.isSymbol())
      add(StringRef(Operand.getSymbolName()), Operand.getOffset());
    else if (Operand.isMCSymbol())
      add(numberOf(Operand.getMCSymbol()), Operand.getOffset());
  }

  bool isFenceScope(const MachineOperand &Operand) const {
    return Operand.isImm() && Operand.getOperandNo() == 1 &&
           Target.getInstrInfo()->getName(Operand.getParent()->getOpcode()) == "ATOMIC_FENCE";
  }

  /// Scopes are numbered as they are first met, which differs between a module and its shard.
  void addScope(uint64_t Number) {
    SmallVector<StringRef> Names;
    Function.getFunction().getContext().getSyncScopeNames(Names);
    add(Number < Names.size() ? Names[Number] : "unknown");
  }

  void addRegister(const MachineOperand &Operand) {
    const TargetRegisterInfo &Registers = *Target.getRegisterInfo();
    const Register Name = Operand.getReg();
    add(Operand.isDef(), Operand.isImplicit(), Operand.isUndef(), Operand.isDead());
    add(Operand.isEarlyClobber(), Operand.isInternalRead(), Operand.isTied(), Name.isVirtual());
    if (!Name.isVirtual()) {
      add(StringRef(Registers.getName(Name)));
      return;
    }
    const auto [Known, IsNew] = Virtual.try_emplace(Name, Virtual.size());
    add(Known->second, Operand.getSubReg());
    if (IsNew)
      add(StringRef(Registers.getRegClassName(Function.getRegInfo().getRegClass(Name))));
  }

  void addAccess(const MachineMemOperand &Access) {
    add(Access.getFlags(), Access.getSize().toRaw(), Access.getOffset(), Access.getAddrSpace());
    add(Access.getSuccessOrdering(), Access.getFailureOrdering());
    const PseudoSourceValue *Place = Access.getPseudoValue();
    add(numberOf(Place), Place ? Place->kind() : 0, numberOf(Access.getValue(), Values));
    const AAMDNodes Aliasing = Access.getAAInfo();
    for (const Metadata *Node : {Aliasing.TBAA, Aliasing.Scope, Aliasing.NoAlias})
      add(numberOf(Node, Nodes));
  }

  void addValue(const Value &Each) {
    add(Each.getValueID(), Each.getRawSubclassOptionalData());
    addType(*Each.getType());
    if (const auto *Parameter = dyn_cast<Argument>(&Each))
      add(Parameter->getArgNo(), Parameter->hasNoAliasAttr());
    else if (const auto *Integer = dyn_cast<ConstantInt>(&Each))
      add(toString(Integer->getValue(), 16, /*Signed=*/false));
    else if (const auto *Callee = dyn_cast<llvm::Function>(&Each))
      add(Callee->isIntrinsic() ? Callee->getName() : "");
    else if (const auto *Variable = dyn_cast<GlobalVariable>(&Each))
      add(Variable->getValueType()->isEmptyTy()); // All launch-time LDS starts at one address.
    else if (const auto *Computed = dyn_cast<User>(&Each))
      addComputation(*Computed);
  }

  void addComputation(const User &Computed) {
    add(Operator::getOpcode(&Computed), Computed.getNumOperands());
    if (const auto *Address = dyn_cast<GEPOperator>(&Computed))
      addType(*Address->getSourceElementType());
    for (const Value *Operand : Computed.operand_values())
      add(numberOf(Operand, Values));
  }

  void addType(const Type &Each) { // NOLINT(misc-no-recursion): types nest only so far.
    const bool IsNew = !Numbers.contains(&Each);
    add(numberOf(&Each));
    if (!IsNew)
      return;
    add(Each.getTypeID(), Each.getPrimitiveSizeInBits().getKnownMinValue());
    if (Each.isPointerTy())
      add(Each.getPointerAddressSpace());
    else if (Each.isArrayTy())
      add(Each.getArrayNumElements());
    else if (const auto *Vector = dyn_cast<FixedVectorType>(&Each))
      add(Vector->getNumElements());
    else if (const auto *Record = dyn_cast<StructType>(&Each))
      add(Record->isPacked(), Record->getNumElements());
    for (const Type *Part : Each.subtypes())
      addType(*Part);
  }

  void addMetadata(const Metadata &Each) {
    add(Each.getMetadataID());
    if (const auto *Tuple = dyn_cast<MDNode>(&Each)) {
      add(Tuple->getNumOperands());
      for (const MDOperand &Part : Tuple->operands())
        add(numberOf<Metadata>(Part.get(), Nodes));
    } else if (const auto *Wrapped = dyn_cast<ConstantAsMetadata>(&Each)) {
      const auto *Offset = dyn_cast<ConstantInt>(Wrapped->getValue());
      add(Offset ? Offset->getLimitedValue() : 0);
    }
  }

  /// Things are numbered as they are first met, and null is 0.
  size_t numberOf(const void *Thing) {
    return Thing ? Numbers.try_emplace(Thing, Numbers.size() + 1).first->second : 0;
  }

  /// Also has a new one described later.
  template <typename Kind> size_t numberOf(const Kind *Thing, std::vector<const Kind *> &Pending) {
    if (Thing && !Numbers.contains(Thing))
      Pending.push_back(Thing);
    return numberOf(Thing);
  }

  template <typename... Kinds> void add(const Kinds &...Each) { (addOne(Each), ...); }

  template <typename Kind> void addOne(const Kind &Fact) {
    if constexpr (std::is_convertible_v<Kind, StringRef>) {
      addOne(StringRef(Fact).size());
      Facts << StringRef(Fact);
    } else {
      encodeULEB128(static_cast<uint64_t>(Fact), Facts);
    }
  }

  const MachineFunction &Function;
  const TargetSubtargetInfo &Target;
  SmallString<0> Bytes;
  raw_svector_ostream Facts;
  DenseMap<const void *, size_t> Numbers;
  DenseMap<Register, size_t> Virtual;
  std::vector<const Value *> Values;
  std::vector<const Metadata *> Nodes;
};

} // namespace gcnsched

#endif
