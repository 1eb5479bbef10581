#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "runtime/config/node.h"

namespace keel::python {

/// How deep expressions and blocks may nest. Each operator of a chain counts as a level.
inline constexpr int kMaxSyntaxDepth = 200;

struct Expression {
  /// What `text` and `parts` hold for each kind.
  enum class Kind : std::uint8_t {
    constant,     ///< See `constant`.
    string,       ///< The pattern; its fields.
    name,         ///< The name.
    reference,    ///< The path in `{{_base_.a.b}}`.
    imported,     ///< The full name of what an `import` gives a variable.
    list,         ///< The items.
    tuple,        ///< The items.
    dict,         ///< Each a `pair` or `double_star`.
    list_from,    ///< A comprehension's first clause.
    dict_from,    ///< The same, with a `pair` innermost.
    for_clause,   ///< Target, iterable, the next clause or the element.
    if_clause,    ///< Condition, the next clause or the element.
    pair,         ///< Key, value.
    star,         ///< The iterable.
    double_star,  ///< The mapping.
    keyword,      ///< The name; the value.
    unary,        ///< The operator; the operand.
    binary,       ///< The operator; left, right.
    comparison,   ///< The first operand, then a `unary` for each further one.
    conditional,  ///< Condition, value if true, value if false.
    attribute,    ///< The name; the object.
    subscript,    ///< Object, index or `slice`.
    slice,        ///< Start, stop, step.
    call,         ///< A `name` or `attribute`, then the arguments.
  };

  Kind kind = Kind::constant;
  Origin origin{};
  std::string text{};
  std::vector<Expression> parts{};
  std::variant<std::monostate, bool, std::int64_t, double> constant{};
  int height = 1;
};

struct Statement {
  /// What `parts` holds for each kind.
  enum class Kind : std::uint8_t {
    nothing,
    assignment,  ///< The targets, if any, then the value.
    update,      ///< Target, value. `x += 1` has the operation "+".
    deletion,    ///< The target.
    assertion,   ///< The condition, then perhaps a message.
    branch,      ///< The condition.
    loop,        ///< Target, iterable.
    leave_loop,
    next_turn,
  };

  Kind kind = Kind::nothing;
  Origin origin{};
  std::vector<Expression> parts{};
  std::string operation{};
  std::vector<Statement> body{};
  std::vector<Statement> otherwise{};
};

using Block = std::vector<Statement>;

/// `name as variable`, in an import.
struct Alias {
  Origin origin{};
  std::string name{};
  std::string variable{};
};

struct FromImport {
  Origin origin{};
  /// A relative one starts with its dots.
  std::string module{};
  /// Empty for `*`.
  std::vector<Alias> names{};
};

/// A whole file.
struct Program {
  Origin origin{};
  /// An import of anything but a base is an assignment here.
  Block statements{};
  /// The variables that those assignments set.
  std::set<std::string> imported{};
  /// The body of `with read_base():`.
  std::vector<FromImport> bases{};
  /// The first `{{...}}` that stands for something.
  std::optional<Origin> substitution{};
  std::size_t tokens = 0;
};

}  // namespace keel::python
