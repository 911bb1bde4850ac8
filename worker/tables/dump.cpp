// Prints what LLVM knows about AMDGPU instructions and registers, one fact per line.
// Arguments: processor names. generate.py builds and runs this.
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <map>
using namespace llvm;

// Some facts are only given for an instruction, not for an opcode, so we build sample ones.
struct Sampler {
  MachineFunction &function;
  const TargetInstrInfo &instructions = *function.getSubtarget().getInstrInfo();
  const TargetRegisterInfo &registers = *function.getSubtarget().getRegisterInfo();
  MachineBasicBlock *block = function.CreateMachineBasicBlock();

  Register fresh(const TargetRegisterClass *kind) {
    return function.getRegInfo().createVirtualRegister(kind);
  }

  Register fresh(StringRef name) {
    for (auto *kind : registers.regclasses())
      if (name == registers.getRegClassName(kind)) return fresh(kind);
    report_fatal_error("no register class " + name);
  }

  MachineInstrBuilder empty(unsigned opcode) {
    return BuildMI(*block, block->end(), DebugLoc(), instructions.get(opcode));
  }

  MachineInstr &sample(unsigned opcode, int immediates = 0) {
    const MCInstrDesc &description = instructions.get(opcode);
    auto builder = empty(opcode);
    for (unsigned index = 0; index < description.getNumOperands(); ++index) {
#if LLVM_VERSION_MAJOR >= 22
      auto *kind = instructions.getRegClass(description, index);
#else
      auto *kind = instructions.getRegClass(description, index, &registers, function);
#endif
      if (kind) kind = registers.getAllocatableClass(kind);
      if (kind) builder.addReg(fresh(kind), getDefRegState(index < description.getNumDefs()));
      else builder.addImm(immediates);
    }
    return *builder;
  }

  void printTiming(const Twine &name, const MachineInstr &instruction) {
    TargetSchedModel model;
    model.init(&function.getSubtarget());
    const MCSchedClassDesc *timing = model.resolveSchedClass(&instruction);
    outs() << "timing " << name;
    if (timing->isValid()) {
      outs() << " " << model.computeInstrLatency(&instruction) << " " << timing->NumMicroOps << " "
             << -function.getSubtarget().getReadAdvanceCycles(timing, 0, 0);
      for (auto *use = model.getWriteProcResBegin(timing); use != model.getWriteProcResEnd(timing); ++use)
        outs() << " " << use->ProcResourceIdx << ":" << use->ReleaseAtCycle;
    }
    outs() << "\n";
  }

  // The offset operand is the immediate whose change moves the address by as many bytes.
  void printAddress(unsigned opcode) {
    MachineInstr &instruction = sample(opcode);
    SmallVector<const MachineOperand *> bases;
    int64_t offset = 0;
    auto ask = [&] {
      bool scalable, known = false;
      LocationSize width = LocationSize::precise(0);
      bases.clear();
      CrashRecoveryContext().RunSafely([&] {
        known = instructions.getMemOperandsWithOffsetWidth(instruction, bases, offset, scalable,
                                                           width, &registers);
      });
      return known;
    };
    for (MachineOperand &operand : instruction.explicit_operands()) {
      if (!operand.isImm()) continue;
      operand.setImm(12);
      if (ask() && offset == 12) {
        outs() << "address " << instructions.getName(opcode) << " " << operand.getOperandNo();
        for (auto *base : bases) outs() << " " << base->getOperandNo();
        outs() << "\n";
        return;
      }
      operand.setImm(0);
    }
  }

  void printOpcodes() {
    for (unsigned opcode = 0; opcode < instructions.getNumOpcodes(); ++opcode) {
      const MCInstrDesc &description = instructions.get(opcode);
      outs() << "opcode " << instructions.getName(opcode) << " " << description.TSFlags;
#define FLAG(query) if (description.query()) outs() << " " #query;
      FLAG(isPseudo) FLAG(isPreISelOpcode) FLAG(isMetaInstruction) FLAG(isCall) FLAG(isTerminator)
      FLAG(isBarrier) FLAG(mayLoad) FLAG(mayStore) FLAG(mayRaiseFPException) FLAG(isConvergent)
      FLAG(hasUnmodeledSideEffects)
      for (unsigned def = 0; def < description.getNumDefs(); ++def)
        if (description.getOperandConstraint(def, MCOI::EARLY_CLOBBER) != -1)
          outs() << " earlyClobber" << def;
      outs() << "\n";
      if (description.TSFlags && (description.mayLoad() || description.mayStore()))
        printAddress(opcode);
    }
  }

  void printTimings() {
    for (unsigned opcode = 0; opcode < instructions.getNumOpcodes(); ++opcode) {
      StringRef name = instructions.getName(opcode);
      if (opcode == TargetOpcode::COPY) {
        for (auto [variant, kind] : {std::pair{"", "SReg_32"}, {"/vector", "VGPR_32"}, {"/wide", "VReg_64"}})
          printTiming(name + variant, *empty(opcode).addDef(fresh(kind)).addUse(fresh(kind)));
      } else if (name == "V_ACCVGPR_WRITE_B32_e64") {
        printTiming(name, *empty(opcode).addDef(fresh("AGPR_32")).addImm(0));
        printTiming(name + "/vector", *empty(opcode).addDef(fresh("AGPR_32")).addUse(fresh("VGPR_32")));
      } else if (name.starts_with("V_MFMA") && name.contains("F8F6F4") && name.ends_with("_e64")) {
        // As cbsz and blgp, 0 says that a matrix has 8-bit elements, and 4 that it has 4-bit ones.
        printTiming(name, sample(opcode, 0));
        printTiming(name + "/narrow", sample(opcode, 4));
      } else if (opcode > TargetOpcode::GENERIC_OP_END) {
        // A variant class can read operands that the sample lacks; such an opcode gets no line.
        CrashRecoveryContext().RunSafely([&] { printTiming(name, sample(opcode)); });
      }
    }
  }

  void printRegisters() {
    for (auto *kind : registers.regclasses())
      outs() << "class " << registers.getRegClassName(kind) << " "
             << registers.getRegSizeInBits(*kind).getFixedValue() << " " << unsigned(kind->TSFlags) << "\n";
    for (unsigned index = 1; index < registers.getNumSubRegIndices(); ++index)
      outs() << "subregister " << registers.getSubRegIndexName(index) << " "
             << registers.getSubRegIdxOffset(index) << " " << registers.getSubRegIdxSize(index) << "\n";
    for (unsigned number = 1; number < registers.getNumRegs(); ++number) {
      outs() << "register " << registers.getName(number);
      if (!registers.isConstantPhysReg(number))
        for (auto unit : registers.regunits(number)) outs() << " " << unsigned(unit);
      outs() << "\n";
    }
  }
};

int main(int count, char **arguments) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  CrashRecoveryContext::Enable();
#if LLVM_VERSION_MAJOR >= 21
  Triple triple("amdgcn-amd-amdhsa");
#else
  std::string triple("amdgcn-amd-amdhsa");
#endif
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  std::map<const MCSchedModel *, std::string> firstWithModel;
  for (std::string processor : ArrayRef(arguments + 1, count - 1)) {
    std::unique_ptr<TargetMachine> machine(target->createTargetMachine(triple, processor, "", {}, {}));
    auto [model, isNew] = firstWithModel.try_emplace(&machine->getMCSubtargetInfo()->getSchedModel(), processor);
    outs() << "processor " << processor << " " << model->second << "\n";
    if (!isNew) continue;
    LLVMContext context;
    Module module("samples", context);
    module.setDataLayout(machine->createDataLayout());
    auto *type = FunctionType::get(Type::getVoidTy(context), false);
#if LLVM_VERSION_MAJOR >= 20
    MachineModuleInfo info(machine.get());
#else
    MachineModuleInfo info(static_cast<LLVMTargetMachine *>(machine.get()));
#endif
    Sampler sampler{info.getOrCreateMachineFunction(*Function::Create(type, Function::ExternalLinkage, "f", module))};
    sampler.function.push_back(sampler.block);
    if (firstWithModel.size() == 1) {
      sampler.printRegisters();
      sampler.printOpcodes();
    }
    if (model->first->hasInstrSchedModel()) sampler.printTimings();
  }
}
