#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/config/python/call.h"
#include "runtime/config/python/containers.h"
#include "runtime/config/python/syntax.h"

namespace keel::python {

/// Evaluates one file. It can reach only the file's values, its bases and the pure functions of
/// `builtins` and `methods_of`. For what it cannot do it throws a Problem, located at `origin()`.
class Evaluator {
 public:
  /// Adds to `used` the name of each top-level variable that is read.
  Evaluator(Heap& heap, const Origin& file, std::set<std::string>& used)
      : heap_(heap), origin_(&file), used_(used) {}

  /// `bases` is the dict that `_base_` stands for. Returns the dict of the file's variables.
  Value run(const Block& statements, const Value& bases);
  /// For the lazy-import style. `variables` is a dict of the bases' variables, and becomes the
  /// file's.
  void run_lazy(const Block& statements, const Value& variables);
  Value evaluate(const Expression& expression);

  const Origin& origin() const { return *origin_; }

 private:
  // statements.cpp
  Statement::Kind execute(const Block& statements);
  Statement::Kind execute(const Statement& statement);
  void assign(const Expression& target, const Value& value);
  void unpack(const Expression& targets, const Value& value);
  void augment(const Statement& statement);
  void remove(const Expression& target);

  // expressions.cpp
  Value compute(const Expression& expression);
  /// Null if there is no such variable.
  const Value* find_variable(const std::string& name);
  Value look_up(const std::string& name);
  /// The object and the key that a name, attribute or subscript stands for.
  std::pair<Value, Value> locate(const Expression& expression);
  std::pair<Value, Slice> locate_slice(const Expression& expression);
  void add_item(Values& items, const Expression& item);
  Value make_dict(const std::vector<Expression>& entries);
  void comprehend(const Expression& clause, const Value& result);
  Value unary(const Expression& expression);
  Value binary(const Expression& expression);
  bool holds(const Expression& comparison);
  void refuse_imported_callee(const Expression& callee, const Value& self);
  Value call(const Expression& expression);

  Heap& heap_;
  const Origin* origin_;
  std::set<std::string>& used_;
  Value bases_;
  bool is_lazy_ = false;
  /// The file's variables, then those of each comprehension in progress.
  Values scopes_;
};

inline bool is_slice(const Expression& expression) {
  return expression.kind == Expression::Kind::subscript &&
         expression.parts[1].kind == Expression::Kind::slice;
}

}  // namespace keel::python
