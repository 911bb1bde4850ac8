// Pauses llc before its scheduler, and lets a fork finish the compile for each request.
//
// Most of a compile lies before the scheduler, and is the same whichever order follows.

#ifndef GCNSCHED_FORKS_H
#define GCNSCHED_FORKS_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"

#include <array>
#include <cstdlib>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace gcnsched {
using namespace llvm;

/// A request has a line NAME=VALUE for each option.
inline void setOptions(StringRef Request) {
  for (const StringRef Setting : split(Request, '\n')) {
    const auto [Name, Value] = Setting.split('=');
    cl::Option *Option = cl::getRegisteredOptions().lookup(Name);
    if (!Option || Option->addOccurrence(0, Name, Value))
      report_fatal_error("gcnsched: cannot set -" + Setting, /*gen_crash_diag=*/false);
  }
}

inline int64_t microsecondsOf(const rusage &Usage) {
  const timeval User = Usage.ru_utime;
  const timeval System = Usage.ru_stime;
  return ((User.tv_sec + System.tv_sec) * 1000000) + User.tv_usec + System.tv_usec;
}

/// LLVM's static destructors would make a fork copy many pages, only to free them.
inline void endAtOnce(int Status, void * /*Unused*/) {
  outs().flush();
  _exit(outs().has_error() ? 1 : Status);
}

/// Returns only in a fork. Replies on pausing and after each fork, with wait status and CPU time.
inline void serveForks(int Socket) {
  rusage Usage{};
  getrusage(RUSAGE_SELF, &Usage);
  const int64_t Shared = microsecondsOf(Usage);
  std::array<int64_t, 2> Reply{0, Shared};
  std::array<char, 8192> Request{};
  while (write(Socket, Reply.data(), sizeof Reply) > 0) {
    const ssize_t Size = read(Socket, Request.data(), Request.size());
    const pid_t Fork = Size > 0 ? fork() : -1;
    if (Fork == 0) {
      on_exit(endAtOnce, nullptr);
      setOptions(StringRef(Request.data(), Size));
      return;
    }
    int Status = 0;
    if (Fork < 0 || wait4(Fork, &Status, 0, &Usage) < 0)
      break;
    Reply = {Status, Shared + microsecondsOf(Usage)};
  }
  report_fatal_error(Twine("gcnsched: cannot fork: ") + strerror(errno), /*gen_crash_diag=*/false);
}

} // namespace gcnsched

#endif
