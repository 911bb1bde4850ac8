// Counts launches, and asks the collector only about those that it has to see.

#pragma once

#include "Memory.h"

#include <array>
#include <memory>
#include <mutex>

namespace gcnsched {

struct Launch {
  Word Function;
  std::array<Word, 3> Grid, Group;
  Word LdsBytes;
  std::string Arguments; // each at its offset
};

/// What a launch reads to decide something, and what it may write.
struct Effects {
  Words Watched; // addresses and sizes
  Words WrittenArguments, WrittenElsewhere;
};

struct SeenLaunch {
  Word Counter;
  Effects Does;
  std::string Content; // of the watched memory
  Word CheckedAt;      // `Memory::Changes` when that was last found there, or 0
};

struct Kernel {
  Word Number = 0; // 0 if it cannot be recorded
  Word Error = 0, LargestGroup = 0, MostLdsBytes = 0;
  Words Places;     // the offset and size of each argument
  std::string Mask; // which clears padding; its size, as that of the arguments, is in whole words

  struct SizeClass {
    Word Counter, Threshold;
  };
  std::map<Word, SizeClass> Classes;
  bool IsExact = true;
  std::map<std::string, std::vector<SeenLaunch>> Seen; // by `keyOf`
  Effects OfAnyLaunch;                                 // once it is not exact
};

/// The counters to which a launch adds once it has succeeded. Both are 0 if it is not recorded.
struct Counted {
  Word OfClass = 0, OfLaunch = 0;
};

inline Word wordAt(const std::string &Bytes, size_t Offset) {
  Word Value = 0;
  memcpy(&Value, &Bytes[Offset], sizeof Value);
  return Value;
}

inline Word bitLength(Word Value) { return Value ? 64 - __builtin_clzll(Value) : 0; }

inline bool isAddress(Word Value) { return Value >> 46 == 1; }

/// A bit for each pointer among the arguments that equals another.
inline uint32_t repeatedPointers(const std::string &Arguments) {
  std::map<Word, uint32_t> FirstBits;
  uint32_t Repeated = 0;
  uint32_t Count = 0;
  for (size_t Offset = 0; Offset < Arguments.size(); Offset += sizeof(Word)) {
    const Word Value = wordAt(Arguments, Offset);
    if (!isAddress(Value))
      continue;
    const uint32_t Bit = 1U << Count++ % 32;
    if (const auto [First, IsNew] = FirstBits.emplace(Value, Bit); !IsNew)
      Repeated |= Bit | First->second;
  }
  return Repeated;
}

/// What chooses a launch for a sample. No address goes into it, since those differ between runs.
struct Draw {
  Word SizeClass, Ticket;

  explicit Draw(const Launch &New) {
    constexpr Word Step = 0x9E3779B97F4A7C15;
    Word Hash = New.Grid[0];
    Word Bits = 0; // of the product of the arguments that may be sizes
    for (size_t Offset = 0; Offset < New.Arguments.size(); Offset += sizeof(Word)) {
      const Word Value = wordAt(New.Arguments, Offset);
      if (Value == 0 || isAddress(Value))
        continue;
      Hash = (Hash ^ Hash >> 29 ^ Value) * Step;
      for (const Word Number : {Value & UINT32_MAX, Value >> 32})
        Bits += Number >> 24 ? 0 : bitLength(Number);
    }
    const Word Group = New.Group[0] * New.Group[1] * New.Group[2];
    const Word Items = Group * New.Grid[0] * New.Grid[1] * New.Grid[2];
    // One launch with a larger group forbids a launch bound, and one in place forbids
    // `__restrict__`. So each of those is a class of its own, which no sample can leave out.
    SizeClass = Word{repeatedPointers(New.Arguments)} << 32 | Group << 20 |
                (bitLength(Items) / 2) << 14 | (Bits / 2);
    // A thread's first launch says where its tickets start, so that threads seldom draw the same.
    // If they do, the low half decides, which comes from the launch itself.
    thread_local Word Last = (Hash ^ Hash >> 32) * Step;
    Last += Step;
    Ticket = Last ^ Hash >> 32;
  }
};

class Launches {
public:
  Launches(Collector &Link, Memory &Device, std::mutex &Lock)
      : Link(Link), Device(Device), Lock(Lock) {}

  std::map<Word, std::shared_ptr<Kernel>> Kernels; // by the program's handle

  std::shared_ptr<Kernel> kernelOf(Word Function) {
    std::shared_ptr<Kernel> &Known = Kernels[Function];
    if (!Known) {
      Known = std::make_shared<Kernel>();
      auto [Numbers, Mask] = Link.ask(Kind::Function, {{Function}, {}});
      Numbers.resize(std::max<size_t>(Numbers.size(), 4));
      Known->Error = Numbers[0], Known->LargestGroup = Numbers[1], Known->MostLdsBytes = Numbers[2];
      Known->Number = Numbers[3];
      Known->Places.assign(Numbers.begin() + 4, Numbers.end());
      Known->Mask = Mask + std::string(-Mask.size() % sizeof(Word), 0);
    }
    return Known;
  }

  /// Looks at a launch before it runs. With `MarksWritten`, what it may write becomes unknown.
  Counted observe(Kernel &Which, Launch &New, Word Stream, bool MarksWritten) {
    if (!Link.mayLaunch())
      Link.ask(Kind::Limit, {});
    for (size_t Offset = 0; Offset < Which.Mask.size(); Offset += sizeof(Word)) {
      const Word Kept = wordAt(New.Arguments, Offset) & wordAt(Which.Mask, Offset);
      memcpy(&New.Arguments[Offset], &Kept, sizeof Kept);
    }
    const auto [Class, Ticket] = Draw(New);
    const std::string Key = Which.IsExact ? keyOf(New) : "";
    const bool IsDrawn = !Which.Classes.count(Class) || Ticket < Which.Classes[Class].Threshold;
    if (!IsDryRun && (Which.IsExact ? readsMemory(Which, Key) : IsDrawn))
      finishEarlierWork(Stream);
    const SeenLaunch *Alike = findAlike(Which, Key);
    if (IsDrawn || (Which.IsExact && !Alike))
      Alike = report(Which, New, Class, Ticket, Alike);
    if (MarksWritten) {
      const Effects &Does = Alike ? Alike->Does : Which.OfAnyLaunch;
      for (const Word Offset : Does.WrittenArguments)
        Device.markWritten(wordAt(New.Arguments, Offset));
      for (const Word Start : Does.WrittenElsewhere)
        Device.markWritten(Start);
    }
    return {Which.Classes[Class].Counter, Alike ? Alike->Counter : 0};
  }

  void count(Counted Counters) {
    if (Counters.OfClass)
      Link.count(0), Link.count(Counters.OfClass);
    if (Counters.OfLaunch)
      Link.count(Counters.OfLaunch);
  }

private:
  static std::string keyOf(const Launch &New) {
    const Word Start = addressOf(New.Grid.data());
    return std::string(at(Start), addressOf(&New.LdsBytes + 1) - Start) + New.Arguments;
  }

  static bool readsMemory(const Kernel &Which, const std::string &Key) {
    const auto Found = Which.Seen.find(Key);
    return Found == Which.Seen.end() || !Found->second.front().Does.Watched.empty();
  }

  /// Other threads go on meanwhile, since that work may be waiting for theirs.
  void finishEarlierWork(Word Stream) {
    static Real WaitForStream("hipStreamSynchronize");
    static Real WaitForDevice("hipDeviceSynchronize");
    Lock.unlock();
    if (!WaitForStream.succeeds(Stream))
      WaitForDevice.succeeds();
    Lock.lock();
  }

  std::string contentOf(const Words &Watched) {
    std::string Content;
    for (size_t Index = 0; Index < Watched.size(); Index += 2) {
      const bool IsKnown = Device.read(Watched[Index], Watched[Index + 1], Content);
      Content += IsKnown ? '+' : '-';
    }
    return Content;
  }

  /// 0 unless we would see any change to this memory.
  Word checkedNow(const Words &Watched) const {
    for (size_t Index = 0; Index < Watched.size(); Index += 2)
      if (!IsDryRun || !Device.isOnDevice(Watched[Index]))
        return 0;
    return Device.Changes;
  }

  const SeenLaunch *findAlike(Kernel &Which, const std::string &Key) {
    const auto Found = Which.Seen.find(Key);
    if (Found == Which.Seen.end())
      return nullptr;
    for (SeenLaunch &Each : Found->second)
      if (Each.CheckedAt == Device.Changes || Each.Content == contentOf(Each.Does.Watched)) {
        if (Each.CheckedAt != Device.Changes)
          Each.CheckedAt = checkedNow(Each.Does.Watched);
        // The next launch is most likely the same again.
        std::swap(Each, Found->second.front());
        return &Found->second.front();
      }
    return nullptr;
  }

  const SeenLaunch *report(Kernel &Which, const Launch &New, Word Class, Word Ticket,
                           const SeenLaunch *Alike) {
    const auto &[_, Grid, Group, LdsBytes, Arguments] = New;
    const Words Reply =
        Link.ask(Kind::Launch, {{Which.Number, Class, Ticket, Alike ? Alike->Counter : 0, Grid[0],
                                 Grid[1], Grid[2], Group[0], Group[1], Group[2], LdsBytes},
                                Arguments})
            .Numbers;
    if (Reply.empty()) {
      Which.Number = 0;
      return nullptr;
    }
    Which.Classes[Class] = {Reply[0], Reply[1]};
    Which.IsExact = Reply[2];
    Effects Does;
    const Word *Next = &Reply[4];
    for (Words *List : {&Does.Watched, &Does.WrittenArguments, &Does.WrittenElsewhere}) {
      List->assign(Next + 1, Next + 1 + *Next);
      Next += 1 + *Next;
    }
    if (!Which.IsExact) {
      Which.Seen.clear();
      Which.OfAnyLaunch = Does;
      return nullptr;
    }
    if (Alike)
      return Alike;
    return &Which.Seen[keyOf(New)].emplace_back(
        SeenLaunch{Reply[3], Does, contentOf(Does.Watched), checkedNow(Does.Watched)});
  }

  Collector &Link;
  Memory &Device;
  std::mutex &Lock;
};

} // namespace gcnsched
