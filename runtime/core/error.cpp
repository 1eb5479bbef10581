#include "runtime/core/error.h"

#include <filesystem>
#include <new>

#include <c10/util/Exception.h>

namespace keel {

Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&exception)) return {Fault::resource, "out of memory"};
  if (const auto* error = dynamic_cast<const std::filesystem::filesystem_error*>(&exception)) {
    return {Fault::resource,
            fmt::format("{}: {}", error->path1().string(), error->code().message())};
  }
  if (const auto* error = dynamic_cast<const c10::OutOfMemoryError*>(&exception)) {
    return {Fault::resource, error->what_without_backtrace()};
  }
  const auto* error = dynamic_cast<const c10::Error*>(&exception);
  const std::string_view text = error ? error->what_without_backtrace() : exception.what();
  if (const auto end = text.find(" does not have a deterministic implementation");
      end != std::string_view::npos) {
    return {Fault::input, fmt::format("the operator {} cannot repeat bit for bit on this device\n"
                                      "Run without --deterministic, or use another layer.",
                                      text.substr(0, end))};
  }
  if (text.find("DefaultCPUAllocator: can't allocate memory") != std::string_view::npos) {
    return {Fault::resource, "out of memory"};
  }
  return {Fault::internal, fmt::format("internal error: {}", text)};
}

}  // namespace keel
