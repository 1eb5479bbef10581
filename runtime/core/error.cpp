#include "runtime/core/error.h"

#include <filesystem>
#include <new>

#include <c10/util/Exception.h>

#include "runtime/core/device_errors.h"
#include "runtime/core/secrets.h"

namespace keel {

namespace {

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

// c10d gives NCCL's own account last, after a line that names only the kind of error.
std::string gist_of(std::string_view text) {
  constexpr std::string_view kAccount = "Last error:\n";
  const std::size_t at = text.find(kAccount);
  const std::string_view account =
      at == std::string_view::npos ? "" : first_line(text.substr(at + kAccount.size()));
  return fmt::format("{}{}{}", first_line(text), account.empty() ? "" : "\n", account);
}

}  // namespace

Error::Error(Fault fault, const std::string& message)
    : std::runtime_error(hide_secrets(message)), fault_(fault) {}

std::string_view plain_message(const std::exception& exception) {
  const auto* error = dynamic_cast<const c10::Error*>(&exception);
  return error ? error->what_without_backtrace() : exception.what();
}

std::string headline_of(const std::exception& exception) {
  return std::string(first_line(plain_message(exception)));
}

Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&exception)) return {Fault::resource, "out of memory"};
  if (const auto* error = dynamic_cast<const std::filesystem::filesystem_error*>(&exception)) {
    return {Fault::resource,
            fmt::format("{}: {}", error->path1().string(), error->code().message())};
  }
  const std::string_view text = plain_message(exception);
  if (const std::string remedy = explain_device_error(text); !remedy.empty()) {
    return {Fault::resource, fmt::format("{}\n{}", gist_of(text), remedy)};
  }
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

void throw_typed(const Error& error) {
  switch (error.fault()) {
    case Fault::input:
      throw InputError("{}", error.what());
    case Fault::numerical:
      throw NumericalError("{}", error.what());
    case Fault::resource:
      throw ResourceError("{}", error.what());
    case Fault::peer:
      throw PeerError("{}", error.what());
    default:
      throw InternalError("{}", error.what());
  }
}

}  // namespace keel
