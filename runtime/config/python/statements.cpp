#include <algorithm>

#include "runtime/config/python/evaluator.h"
#include "runtime/config/python/formatting.h"
#include "runtime/config/python/operators.h"

namespace keel::python {
namespace {

using StatementKind = Statement::Kind;

bool is_several(const Expression& target) {
  return target.kind == Expression::Kind::tuple || target.kind == Expression::Kind::list;
}

}  // namespace

Value Evaluator::run(const Block& statements, const Value& bases) {
  bases_ = bases;
  scopes_ = {heap_.dict()};
  execute(statements);
  return scopes_.front();
}

void Evaluator::run_lazy(const Block& statements, const Value& variables) {
  is_lazy_ = true;
  bases_ = heap_.dict();
  scopes_ = {variables};
  execute(statements);
}

// Both overloads return `leave_loop` or `next_turn` if a `break` or `continue` cut them short, and
// otherwise `nothing`.
StatementKind Evaluator::execute(const Block& statements) {
  for (const Statement& statement : statements) {
    if (const StatementKind jump = execute(statement); jump != StatementKind::nothing) return jump;
  }
  return StatementKind::nothing;
}

StatementKind Evaluator::execute(const Statement& statement) {
  origin_ = &statement.origin;
  heap_.spend(1);
  const std::vector<Expression>& parts = statement.parts;
  switch (statement.kind) {
    case StatementKind::assignment: {
      Value value = evaluate(parts.back());
      value.origin = &statement.origin;
      for (std::size_t i = 0; i + 1 < parts.size(); ++i) assign(parts[i], value);
      break;
    }
    case StatementKind::update:
      augment(statement);
      break;
    case StatementKind::deletion:
      remove(parts[0]);
      break;
    case StatementKind::assertion:
      if (is_true(evaluate(parts[0]))) break;
      throw Problem("this assertion fails{:.400}",
                    parts.size() > 1 ? ": " + to_text(heap_, evaluate(parts[1])) : "");
    case StatementKind::branch:
      return execute(is_true(evaluate(parts[0])) ? statement.body : statement.otherwise);
    case StatementKind::loop: {
      // As in Python, the loop sees what its body does to the list.
      Value list = evaluate(parts[1]);
      if (!list.sequence()) list = heap_.list(items_of(heap_, list));
      for (std::size_t next = 0; next < list.sequence()->items.size();) {
        const Value item = list.sequence()->items[next++];
        assign(parts[0], item);
        if (execute(statement.body) == StatementKind::leave_loop) break;
      }
      break;
    }
    default:
      return statement.kind;
  }
  return StatementKind::nothing;
}

void Evaluator::assign(const Expression& target, const Value& value) {
  if (is_several(target)) {
    unpack(target, value);
  } else if (is_slice(target)) {
    const auto [object, slice] = locate_slice(target);
    set_slice(heap_, object, slice, value);
  } else {
    const auto [object, key] = locate(target);
    set_item(heap_, object, key, value);
  }
}

void Evaluator::unpack(const Expression& targets, const Value& value) {
  const Values items = items_of(heap_, value);
  const auto stars = std::ranges::count(targets.parts, Expression::Kind::star, &Expression::kind);
  const auto surplus = std::ssize(items) - (std::ssize(targets.parts) - stars);
  if (surplus < 0 || (surplus > 0 && stars == 0)) {
    throw Problem("{} values cannot be unpacked into {}", items.size(), targets.parts.size());
  }
  auto next = items.begin();
  for (const Expression& target : targets.parts) {
    if (target.kind == Expression::Kind::star) {
      assign(target.parts[0], heap_.list({next, next + surplus}));
      next += surplus;
    } else {
      assign(target, *next++);
    }
  }
}

void Evaluator::augment(const Statement& statement) {
  const Expression& target = statement.parts[0];
  const std::string& operation = statement.operation;
  if (is_several(target) || is_slice(target)) {
    throw Problem("`{}=` applies to one name, attribute or item", operation);
  }
  const auto [object, key] = locate(target);
  Value value =
      target.kind == Expression::Kind::name ? look_up(target.text) : get_item(heap_, object, key);
  const Value operand = evaluate(statement.parts[1]);
  // A list or dict changes in place, for all that share it.
  Sequence* list = value.sequence();
  const bool adds_list = operand.sequence() && operand.sequence()->kind == Sequence::Kind::list;
  if (list && list->kind == Sequence::Kind::inherited && target.kind == Expression::Kind::name &&
      !adds_list) {
    throw Problem(
        "this changes the base if it has a list here, and not if it has a tuple\nWrite {0:.80} = "
        "{0:.80} {1} ...",
        target.text, operation);
  }
  if (list && list->kind != Sequence::Kind::tuple) {
    const Value added = operation == "+" ? heap_.list(items_of(heap_, operand)) : operand;
    list->items = items_of(heap_, operate(heap_, operation, value, added));
  } else if (value.dict() && operation == "|") {
    update(heap_, *value.dict(), operand);
  } else {
    value = operate(heap_, operation, value, operand);
  }
  value.origin = &statement.origin;
  set_item(heap_, object, key, value);
}

void Evaluator::remove(const Expression& target) {
  if (is_several(target)) {
    for (const Expression& part : target.parts) remove(part);
  } else if (is_slice(target)) {
    const auto [object, slice] = locate_slice(target);
    delete_slice(heap_, object, slice);
  } else {
    const auto [object, key] = locate(target);
    delete_item(heap_, object, key);
  }
}

}  // namespace keel::python
