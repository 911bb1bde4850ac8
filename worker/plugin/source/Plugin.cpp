// Stands in for LLVM's machine scheduler, and applies the orders that gcnsched has stored.
//
// clang and lld load plug-ins after they have read their options, so no option can name the
// schedules there. Instead the plug-in is loaded through a link NAME.so, and reads NAME.schedules.

#include "Accesses.h"
#include "Compat.h"
#include "Dependences.h"
#include "FinalCheck.h"
#include "Fingerprint.h"
#include "Forks.h"
#include "MemoryOrder.h"
#include "Replay.h"
#include "ScheduleFile.h"
#include "Source.h"
#include "Steps.h"
#include "UseLists.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Target/TargetMachine.h"

#include <atomic>
#include <dlfcn.h>
#include <filesystem>

using namespace llvm;
using namespace gcnsched;

namespace {

using CreateScheduler = MachineSchedRegistry::ScheduleDAGCtor;
using SchedulerOption = cl::opt<CreateScheduler, false, RegisterPassParser<MachineSchedRegistry>>;

/// Leaves each region as it is.
struct IdleScheduler : ScheduleDAGInstrs {
  explicit IdleScheduler(MachineSchedContext *Context)
      : ScheduleDAGInstrs(*Context->MF, Context->MLI) {}
  void schedule() override {}
};

/// Shown without being asked for, or a file would go stale unnoticed. A warning would fail
/// -Werror, and asking clang for optimisation remarks makes it track source lines, which is slow.
struct PluginRemark : DiagnosticInfo {
  explicit PluginRemark(std::string Text)
      : DiagnosticInfo(DK_FirstPluginKind, DS_Remark), Text(std::move(Text)) {}
  void print(DiagnosticPrinter &Printer) const override { Printer << Text; }
  std::string Text;
};

} // namespace

static const char *const PassName = "gcnsched";

static cl::opt<std::string> GivenSchedules("gcnsched-schedules", cl::desc("For llc: their file"));

static std::string besideOwnName(const char *Extension) {
  Dl_info Self{};
  dladdr(static_cast<const void *>(&PassName), &Self);
  return std::filesystem::path(Self.dli_fname).replace_extension(Extension).string();
}

static std::string schedulePath() {
  return GivenSchedules.empty() ? besideOwnName("schedules") : GivenSchedules;
}

static std::string escaped(StringRef Name) {
  std::string Word;
  for (const char Byte : Name)
    Word +=
        Byte > ' ' && Byte <= '~' && Byte != '%' ? std::string(1, Byte) : "%" + toHex({&Byte, 1});
  return Word;
}

/// The first two words of a function's line, or only the first if the GPU is not known.
static std::string keyOf(StringRef Symbol, StringRef Gpu) {
  // clang ends the name of a static kernel with a hash of its command line, which has our flags.
  const StringRef Name = Symbol.split(".intern.").first.split(".static.").first;
  return escaped(Name) + " " + (Gpu.empty() ? "" : Gpu.str() + " ");
}

static std::string keyOf(const MachineFunction &Function) {
  return keyOf(Function.getName(), Function.getSubtarget().getCPU());
}

static const ScheduleFile &scheduleFile() {
  static const ScheduleFile File(schedulePath());
  return File;
}

/// A file that cannot be read is reported later, by the scheduler.
static bool hasSchedule(const Function &Kernel) {
  const StringRef Gpu = Kernel.getFnAttribute("target-cpu").getValueAsString();
  const auto Line = expectedToOptional(scheduleFile().find(keyOf(Kernel.getName(), Gpu)));
  return Line && !Line->empty();
}

static std::string levelOf(const MachineFunction &Function) {
  return "O" + itostr(static_cast<int>(Function.getTarget().getOptLevel()));
}

static std::string about(const MachineFunction &Function, const Twine &Outcome) {
  return ("gcnsched: " + Function.getName() + ": schedule " + Outcome).str();
}

static void remarkUnused(const MachineFunction &Function, const Twine &Outcome) {
  const PluginRemark Remark(about(Function, Outcome + "; using LLVM's scheduler"));
  Function.getFunction().getContext().diagnose(Remark);
}

/// The steps stored for this very function. Empty if there are none.
static Expected<StringRef> storedSteps(const MachineFunction &Function, std::string &Hash) {
  const ScheduleFile &File = scheduleFile();
  const std::string Key = keyOf(Function);
  Expected<StringRef> Namesake = File.find(Key);
  if (!Namesake || Namesake->empty())
    return Namesake;
  Hash = Fingerprint(Function).hex();
  Expected<StringRef> Own = File.find(Key + Hash + " ");
  if (!Own)
    return Own;
  const StringRef Level = Namesake->split(' ').second.split(' ').first;
  if (Own->empty())
    remarkUnused(Function, "stale: the one for -" + Level +
                               " has another fingerprint than this compile at -" +
                               levelOf(Function) + ", " + Hash);
  return Own->split(' ').second;
}

/// The flags decide the code, as ccache assumes, so a later change to the file cannot take effect.
static void remarkOnChangedSource(LLVMContext &Context) {
  static std::atomic<bool> Checked;
  if (Checked.exchange(true))
    return;
  if (const std::string Path = changedSource(besideOwnName("source")); !Path.empty())
    Context.diagnose(PluginRemark("gcnsched: " + Path +
                                  " has changed, and these flags apply it as it was; run "
                                  "`gcnsched flags` again"));
}

static StringRef objectionTo(const Order &New, const Order &Old,
                             const MachineSchedContext &Context) {
  const StringRef Objection = DependenceCheck(Context, Old, New).objection();
  return Objection.empty() ? MemoryOrderCheck(Context, Old).objection(New) : Objection;
}

/// `gcnsched tune` believes a measurement only if the build has told it so.
static void logApplied(const std::string &Key) {
  const char *Path = getenv("GCNSCHED_APPLIED");
  if (!Path || !*Path)
    return;
  std::error_code Failure;
  raw_fd_ostream Log(Path, Failure, sys::fs::OF_Append);
  if (!Failure)
    Log << Key + "\n";
  Log.flush();
  Log.clear_error();
}

static bool applyStoredOrder(const MachineSchedContext &Context) {
  MachineFunction &Function = *Context.MF;
  remarkOnChangedSource(Function.getFunction().getContext());
  std::string Hash;
  Expected<StringRef> Steps = storedSteps(Function, Hash);
  if (!Steps) {
    static std::atomic<bool> Told; // lld compiles on several threads.
    const std::string Cause = toString(Steps.takeError());
    if (!Told.exchange(true))
      Function.getFunction().getContext().emitError("gcnsched: " + schedulePath() + ": " + Cause +
                                                    "; run `gcnsched flags` again");
    return false;
  }
  if (Steps->empty())
    return false;
  if (const std::string Doubt = consumeProof(*Steps, Function); !Doubt.empty()) {
    remarkUnused(Function, "refused: " + Doubt);
    return false;
  }
  const Order Old = currentOrder(Function);
  std::optional<Order> New = readOrder(*Steps, Old);
  const StringRef Objection =
      New ? objectionTo(*New, Old, Context) : "it does not fit the function";
  if (!New || !Objection.empty()) {
    remarkUnused(Function, "refused: " + Objection);
    return false;
  }
  Replay(Function, Old, std::move(*New)).apply(*Context.LIS);
  resumeVerifier(Function);
  logApplied(keyOf(Function) + Hash);
  OptimizationRemark Remark(PassName, "Applied", &Function.getFunction());
  Function.getFunction().getContext().diagnose(Remark << about(Function, "applied"));
  return true;
}

static SchedulerOption &schedulerOption() {
  return *static_cast<SchedulerOption *>(cl::getRegisteredOptions()["misched"]);
}

// The user's own -misched, or else a function that returns null.
static const CreateScheduler CreateChosen = schedulerOption();

static cl::opt<int> ForkSocket("gcnsched-forks", cl::desc("Serve forks on this file descriptor"));

static cl::opt<bool> PrintsSwaps("gcnsched-swaps", cl::desc("Say which accesses may be swapped"));

/// For the search: prints how a function's line must start, and what memory allows.
static void identify(const MachineSchedContext &Context) {
  const MachineFunction &Function = *Context.MF;
  const std::string Name = escaped(Function.getName());
  std::string Text;
  raw_string_ostream Out(Text);
  Out << "gcnsched-function " << Name << ' ' << keyOf(Function) << Fingerprint(Function).hex()
      << ' ' << levelOf(Function) << "\ngcnsched-swaps " << Name;
  if (PrintsSwaps)
    printSwaps(Out, Context);
  errs() << Text << '\n';
}

static ScheduleDAGInstrs *createReplaying(MachineSchedContext *Context) {
  if (const int Socket = ForkSocket) {
    ForkSocket = 0;
    serveForks(Socket);
  }
  if (handOver("given", *Context->MF))
    identify(*Context);
  if (Context->MF->getSubtarget().getTargetTriple().isAMDGCN() && applyStoredOrder(*Context))
    return new IdleScheduler(Context);
  ScheduleDAGInstrs *Chosen = CreateChosen(Context);
  return Chosen ? Chosen : createTargetScheduler(Context);
}

/// Leaves the order for -stop-before to print.
static ScheduleDAGInstrs *createIdentifying(MachineSchedContext *Context) {
  identify(*Context);
  return new IdleScheduler(Context);
}

static MachineSchedRegistry Identifying("gcnsched-identify", "Print each fingerprint",
                                        createIdentifying);
[[maybe_unused]] static const bool IsSelected = (schedulerOption() = createReplaying) != nullptr;

// clang and lld load only what has this entry. The work is done above, as the library loads.
extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT PassPluginLibraryInfo llvmGetPassPluginInfo() {
  PassPluginLibraryInfo Info{};
  Info.APIVersion = LLVM_PLUGIN_API_VERSION;
  Info.PluginName = PassName;
  Info.PluginVersion = "1";
  Info.RegisterPassBuilderCallbacks = [](PassBuilder &Passes) {
    orderUsesAfterLinking(Passes, hasSchedule);
  };
  return Info;
}
