#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

namespace keel {

/// A Python value, as a pickle describes it. Values may be shared, and may contain themselves, so
/// whoever walks them must bound the walk.
struct PickleValue {
  enum class Kind : std::uint8_t {
    none,
    boolean,
    integer,
    /// An integer of more than 64 bits. `text` has its bytes, the lowest first.
    long_integer,
    real,
    text,
    bytes,
    tuple,
    list,
    set,
    /// An OrderedDict too.
    dict,
    /// The class or function `module`.`text`.
    global,
    /// What Python would get by calling `module`.`text` with `arguments`, and giving it `state`.
    object,
    /// Something kept outside the pickle, which `arguments` identifies.
    persistent,
  };

  Kind kind = Kind::none;
  /// The value of an integer or a boolean.
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text{};
  std::string_view module{};
  /// An object has `items` or `entries` if its class derives from list or dict.
  std::vector<const PickleValue*> items{};
  std::vector<std::pair<const PickleValue*, const PickleValue*>> entries{};
  const PickleValue* arguments = &none();
  const PickleValue* state = &none();

  /// These give None where there is no such item or key.
  const PickleValue& operator[](std::size_t index) const;
  const PickleValue& operator[](std::string_view key) const;

  static const PickleValue& none();
};

/// A pickle of protocol 2 to 5, read as data. Nothing that it names is looked up or run: a call is
/// only recorded. Time and memory are bounded by the number of operations, and nothing recurses.
class Pickle {
 public:
  static constexpr std::size_t kMaxOperations = 8'000'000;

  /// Takes one pickle off the front of `bytes`, which its texts then point into. Throws InputError,
  /// whose message the caller completes with the file's name.
  explicit Pickle(std::string_view& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }
  /// Every value, once, whether or not the root leads to it.
  const std::deque<PickleValue>& values() const { return values_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

}  // namespace keel
