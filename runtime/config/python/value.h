#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/config/node.h"

namespace keel::python {

/// The limit on evaluating all the Python files of one config. A step is one operation, one item or
/// 32 bytes of text, so this bounds memory as well as time.
inline constexpr std::size_t kMaxSteps = 2'000'000;

/// An operation that cannot be done. The reader adds the file and line.
class Problem : public std::runtime_error {
 public:
  template <class... Args>
  explicit Problem(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

struct Sequence;
struct Dict;

/// A value that is not known while the file is evaluated, and so can only be passed on.
struct Deferred {
  /// What `text` holds for each kind.
  enum class Kind : std::uint8_t {
    reference,  ///< The path in `{{_base_.a.b}}`.
    variable,   ///< The text of a YAML or JSON base that has a `${variable}`.
    imported,   ///< The full name of a class or a module.
  };

  Kind kind;
  std::string_view text;
};

/// As in Python, copies share a list or dict. What a value points to belongs to the Heap, the
/// syntax tree or the bases' tree.
struct Value {
  std::variant<std::monostate, bool, std::int64_t, double, std::string_view, Sequence*, Dict*,
               Deferred>
      data{};
  /// Where the value was written. If null, it has the origin of whatever holds it.
  const Origin* origin = nullptr;

  bool is_none() const { return std::holds_alternative<std::monostate>(data); }
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&data);
  }
  /// Null if the value is not a sequence.
  Sequence* sequence() const { return get_if<Sequence*>() ? *get_if<Sequence*>() : nullptr; }
  Dict* dict() const { return get_if<Dict*>() ? *get_if<Dict*>() : nullptr; }
  /// The full name, if the value was imported.
  std::optional<std::string_view> imported() const;
  /// As in Python, a bool is an integer and an integer is a number.
  std::optional<std::int64_t> integer() const;
  std::optional<double> number() const;
};

using Values = std::vector<Value>;

struct Sequence {
  /// A base's tree does not tell a list from a tuple, so `inherited` passes for both.
  enum class Kind : std::uint8_t { list, tuple, inherited };

  Kind kind;
  Values items;
};

struct Dict {
  struct Entry {
    Value key;
    Value value;
  };

  /// Whether it acts as MMEngine's ConfigDict: keys are attributes too, `update` merges, and what
  /// is put in is copied.
  bool inherited;
  /// By the key's text, as in the tree.
  Named<Entry> entries{};
};

/// Owns what evaluation makes, cycles included, and counts the steps taken.
class Heap {
 public:
  explicit Heap(std::size_t& steps) : steps_(steps) {}

  /// Throws once the limit is passed. What may be large is paid for before it is made.
  void spend(std::size_t steps);
  void spend_on_text(std::size_t bytes) { spend(1 + bytes / 32); }

  Value text(std::string text);
  Value sequence(Sequence::Kind kind, Values items);
  Value list(Values items) { return sequence(Sequence::Kind::list, std::move(items)); }
  Value tuple(Values items) { return sequence(Sequence::Kind::tuple, std::move(items)); }
  Value dict(bool inherited = false);

 private:
  std::size_t& steps_;
  std::deque<std::string> texts_;
  std::deque<Sequence> sequences_;
  std::deque<Dict> dicts_;
};

/// For messages: "a list", "the number 3".
std::string describe(const Value& value);

/// Throws "expected `wanted`, not ...".
[[noreturn]] void fail_type(const Value& value, std::string_view wanted);
std::int64_t as_integer(const Value& value);
double as_number(const Value& value);
std::string_view as_text(const Value& value);
Dict& as_dict(const Value& value);

/// The integer part, if it fits.
std::int64_t truncated(double value);

bool is_true(const Value& value);

/// `depth + 1`, within the limit. It ends the walk of a value that contains itself.
int deeper(int depth);

}  // namespace keel::python
