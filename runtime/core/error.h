#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

namespace keel {

/// Whose fault a failure is. The value is the exit status of `trainer`.
enum class Fault : std::uint8_t { internal = 1, input = 2, numerical = 3, resource = 4, peer = 5 };

/// A failure whose message is fit for users: its first line says where and what, and further
/// lines say what to change. It holds no URL's password or token.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message);
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <Fault kFault>
class TypedError : public Error {
 public:
  template <class... Args>
  explicit TypedError(fmt::format_string<Args...> format, Args&&... args)
      : Error(kFault, fmt::format(format, std::forward<Args>(args)...)) {}
};

using InternalError = TypedError<Fault::internal>;
using InputError = TypedError<Fault::input>;          ///< Bad config, data or usage.
using NumericalError = TypedError<Fault::numerical>;  ///< A guard halted the run.
using ResourceError = TypedError<Fault::resource>;    ///< Device, memory or disk.
using PeerError = TypedError<Fault::peer>;            ///< Another rank was lost.

/// Calls `action`, and puts `name` in front of any InputError that does not already start with it.
template <class Action>
auto blame(std::string_view name, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with(name)) throw;
    throw InputError("{}: {}", name, error.what());
  }
}

/// An exception's message, without the stack trace that LibTorch puts in its own.
std::string_view plain_message(const std::exception& exception);

/// The first line of `plain_message`.
std::string headline_of(const std::exception& exception);

/// Classifies any exception, and explains it where Keel can.
Error as_error(const std::exception& exception);

/// Throws `error` as the type that its fault names, such as InputError.
[[noreturn]] void throw_typed(const Error& error);

}  // namespace keel
