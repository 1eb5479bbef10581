#include <cstdlib>

#include "runtime/checkpoint/safetensors.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    std::size_t allocated = 0;
    for (const auto& [name, tensor] : keel::parse_safetensors({data, size}, "input")) {
      allocated += tensor.nbytes();
    }
    if (allocated > size) std::abort();
  } catch (const keel::InputError&) {  // NOLINT(bugprone-empty-catch): any other is a finding.
  }
  return 0;
}
