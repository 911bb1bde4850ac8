// Tells whether the user's schedule file is still the one that `gcnsched flags` has copied.

#ifndef GCNSCHED_SOURCE_H
#define GCNSCHED_SOURCE_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/MemoryBuffer.h"

#include <sys/stat.h>

namespace gcnsched {
using namespace llvm;

/// The file's path if it has changed or gone, and else nothing. Record holds its CRC and its path.
inline std::string changedSource(const std::string &Record) {
  const auto Recorded = MemoryBuffer::getFile(Record);
  struct stat Then{};
  if (!Recorded || stat(Record.c_str(), &Then) != 0)
    return "";
  const auto [Checksum, Name] = (*Recorded)->getBuffer().split(' ');
  std::string Path = Name.str();
  struct stat Now{};
  if (stat(Path.c_str(), &Now) == 0 && std::tie(Now.st_ctim.tv_sec, Now.st_ctim.tv_nsec) <
                                           std::tie(Then.st_mtim.tv_sec, Then.st_mtim.tv_nsec))
    return ""; // So a compile need not read a large file.
  const auto File = MemoryBuffer::getFile(Path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (File && Checksum == utostr(crc32(arrayRefFromStringRef((*File)->getBuffer()))))
    return "";
  return Path;
}

} // namespace gcnsched

#endif
