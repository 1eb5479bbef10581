#include <algorithm>
#include <ranges>

#include "runtime/config/merge.h"
#include "runtime/config/python/builtins.h"
#include "runtime/config/python/evaluator.h"
#include "runtime/config/python/formatting.h"
#include "runtime/config/python/methods.h"
#include "runtime/config/python/operators.h"
#include "runtime/config/python/token_stream.h"
#include "runtime/core/text.h"

namespace keel::python {
namespace {

using Kind = Expression::Kind;

void add_once(Heap& heap, Dict& dict, const Value& key, const Value& value) {
  if (const Value* first = find_key(heap, dict, key)) {
    throw Problem(
        "duplicate key '{:.80}'\n{}Keep one of the two.", to_text(heap, key),
        first->origin ? fmt::format("It is first set at {}. ", first->origin->text()) : "");
  }
  set_key(heap, dict, key, value);
}

}  // namespace

Value Evaluator::evaluate(const Expression& expression) {
  const Origin* outer = std::exchange(origin_, &expression.origin);
  heap_.spend(1);
  Value value = compute(expression);
  value.origin = &expression.origin;
  origin_ = outer;
  return value;
}

Value Evaluator::compute(const Expression& expression) {
  const std::vector<Expression>& parts = expression.parts;
  switch (expression.kind) {
    case Kind::constant:
      return std::visit([](auto constant) { return Value{constant}; }, expression.constant);
    case Kind::name:
      return look_up(expression.text);
    case Kind::reference:
      used_.emplace(split(expression.text, '.').front());
      return {Deferred{Deferred::Kind::reference, expression.text}};
    case Kind::imported:
      return {Deferred{Deferred::Kind::imported, expression.text}};
    case Kind::string:
    case Kind::list:
    case Kind::tuple: {
      Values items;
      for (const Expression& part : parts) add_item(items, part);
      if (expression.kind == Kind::list) return heap_.list(std::move(items));
      if (expression.kind == Kind::tuple) return heap_.tuple(std::move(items));
      return heap_.text(format_fields(heap_, expression.text, items));
    }
    case Kind::dict:
      return make_dict(parts);
    case Kind::list_from:
    case Kind::dict_from: {
      const Value result = expression.kind == Kind::list_from ? heap_.list({}) : heap_.dict();
      scopes_.push_back(heap_.dict());
      comprehend(parts[0], result);
      scopes_.pop_back();
      return result;
    }
    case Kind::unary:
      return unary(expression);
    case Kind::binary:
      return binary(expression);
    case Kind::comparison:
      return {holds(expression)};
    case Kind::conditional:
      return evaluate(parts[is_true(evaluate(parts[0])) ? 1 : 2]);
    case Kind::call:
      return call(expression);
    default:
      break;
  }
  if (is_slice(expression)) {
    const auto [object, slice] = locate_slice(expression);
    return get_slice(heap_, object, slice);
  }
  const auto [object, key] = locate(expression);
  if (const auto module = object.imported(); module && expression.kind == Kind::attribute) {
    const Value name = heap_.text(fmt::format("{}.{}", *module, expression.text));
    return {Deferred{Deferred::Kind::imported, as_text(name)}};
  }
  if (object.dict() && object.dict() == bases_.dict()) used_.insert(to_text(heap_, key));
  return get_item(heap_, object, key);
}

const Value* Evaluator::find_variable(const std::string& name) {
  for (const Value& scope : scopes_ | std::views::reverse) {
    if (const Value* value = find_key(heap_, *scope.dict(), {name})) {
      if (bases_.dict() && &scope == scopes_.data()) used_.insert(name);
      return value;
    }
  }
  return nullptr;
}

Value Evaluator::look_up(const std::string& name) {
  if (const Value* value = find_variable(name)) return *value;
  if (name == kBaseKey && bases_.dict() && !is_lazy_) return bases_;
  if (name == "__name__") return {std::string_view("builtins")};  // As under MMEngine.

  std::string advice = "Set it before this line, or if it is text, put it in quotes.";
  if (!bases_.dict()) {
    advice = "`_base_` is read before anything else, so write its paths out.";
  } else if (name == kBaseKey) {
    advice = "After `with read_base():`, a base's variables go by their own names.";
  } else if (bases_.dict()->entries.contains(name)) {
    advice = fmt::format("For the variable of a base, write _base_.{}.", name);
  } else if (builtins().contains(name)) {
    advice = "A function can only be called.";
  } else {
    std::vector<std::string> known = scopes_.front().dict()->entries.names();
    known.insert(known.end(), {"True", "False", "None"});
    const auto nearest = nearest_name(name.substr(0, 80), known);
    if (nearest) advice = fmt::format("Did you mean {}?", *nearest);
  }
  throw Problem("the name '{:.80}' has no value here\n{}", name, advice);
}

std::pair<Value, Value> Evaluator::locate(const Expression& expression) {
  const Value name{std::string_view(expression.text)};
  if (expression.kind == Kind::name) {
    if (expression.text != kBaseKey) return {scopes_.back(), name};
    throw Problem("`_base_` can be set only once, by a plain assignment outside any block");
  }
  if (expression.kind != Kind::attribute && expression.kind != Kind::subscript) {
    throw Problem("not valid Python: `*` cannot stand here");
  }
  const Value object = evaluate(expression.parts[0]);
  if (expression.kind == Kind::subscript) return {object, evaluate(expression.parts[1])};
  if (object.imported() || as_dict(object).inherited) return {object, name};
  throw Problem(
      "only a dict from a base has its keys as attributes\nWrite ['{0:.80}'] for .{0:.80}.",
      expression.text);
}

std::pair<Value, Slice> Evaluator::locate_slice(const Expression& expression) {
  const std::vector<Expression>& bounds = expression.parts[1].parts;
  return {evaluate(expression.parts[0]),
          Slice{evaluate(bounds[0]), evaluate(bounds[1]), evaluate(bounds[2])}};
}

void Evaluator::add_item(Values& items, const Expression& item) {
  const Values added =
      item.kind == Kind::star ? items_of(heap_, evaluate(item.parts[0])) : Values{evaluate(item)};
  items.insert(items.end(), added.begin(), added.end());
}

Value Evaluator::make_dict(const std::vector<Expression>& entries) {
  const Value result = heap_.dict();
  Dict written{.inherited = false};  // A key may replace one that `**` brought, but no other.
  for (const Expression& entry : entries) {
    origin_ = &entry.origin;
    const Value first = evaluate(entry.parts[0]);
    if (entry.kind == Kind::pair) {
      const Value value{evaluate(entry.parts[1]).data, origin_};
      add_once(heap_, written, first, value);
      set_key(heap_, *result.dict(), first, value);
    } else {
      update(heap_, *result.dict(), {&as_dict(first)});
    }
  }
  return result;
}

void Evaluator::comprehend(const Expression& clause, const Value& result) {
  if (clause.kind == Kind::for_clause) {
    for (const Value& item : items_of(heap_, evaluate(clause.parts[1]))) {
      assign(clause.parts[0], item);
      comprehend(clause.parts[2], result);
    }
  } else if (clause.kind == Kind::if_clause) {
    if (is_true(evaluate(clause.parts[0]))) comprehend(clause.parts[1], result);
  } else if (Dict* dict = result.dict()) {
    const Value key = evaluate(clause.parts[0]);
    set_key(heap_, *dict, key, evaluate(clause.parts[1]));
  } else {
    result.sequence()->items.push_back(evaluate(clause));
  }
}

Value Evaluator::unary(const Expression& expression) {
  const Value operand = evaluate(expression.parts[0]);
  if (expression.text == "not") return {!is_true(operand)};
  if (operand.integer()) return operate(heap_, expression.text, {std::int64_t{0}}, operand);
  return {expression.text == "-" ? -as_number(operand) : as_number(operand)};
}

Value Evaluator::binary(const Expression& expression) {
  const Value left = evaluate(expression.parts[0]);
  if (expression.text == "and" || expression.text == "or") {
    return is_true(left) == (expression.text == "or") ? left : evaluate(expression.parts[1]);
  }
  return operate(heap_, expression.text, left, evaluate(expression.parts[1]));
}

bool Evaluator::holds(const Expression& comparison) {
  Value left = evaluate(comparison.parts[0]);
  for (const Expression& link : comparison.parts | std::views::drop(1)) {
    const Value right = evaluate(link.parts[0]);
    if (!compare(heap_, link.text, left, right)) return false;
    left = right;
  }
  return true;
}

void Evaluator::refuse_imported_callee(const Expression& callee, const Value& self) {
  const bool is_method = callee.kind == Kind::attribute;
  const Value* owner = is_method ? &self : find_variable(callee.text);
  if (!owner || !owner->imported()) return;
  throw Problem("calling {:.200}{:.80}() is not supported in a config\n{}", *owner->imported(),
                is_method ? "." + callee.text : "", kHowToConvert);
}

Value Evaluator::call(const Expression& expression) {
  const Expression& callee = expression.parts[0];
  const bool is_method = callee.kind == Kind::attribute;
  Call call{heap_, callee.text, is_method ? evaluate(callee.parts[0]) : Value{}};
  call.is_lazy = is_lazy_;
  refuse_imported_callee(callee, call.self);
  const Named<Function>& known = is_method ? methods_of(call.self) : builtins();
  const Function* function = known.find(callee.text);
  if (!function) {
    throw Problem("the {} {:.80}() is not supported in a config\nThese are: {}.\n{}",
                  is_method ? "method" : "function", callee.text, fmt::join(known.names(), ", "),
                  kHowToConvert);
  }

  for (const Expression& argument : expression.parts | std::views::drop(1)) {
    origin_ = &argument.origin;
    if (argument.kind == Kind::keyword) {
      const Value value{evaluate(argument.parts[0]).data, origin_};
      add_once(heap_, *call.keywords.dict(), {argument.text}, value);
    } else if (argument.kind == Kind::double_star) {
      const Value mapping = evaluate(argument.parts[0]);
      for (const auto& [name, entry] : as_dict(mapping).entries) {
        add_once(heap_, *call.keywords.dict(), entry.key, entry.value);
      }
    } else {
      add_item(call.positional, argument);
    }
  }
  origin_ = &expression.origin;
  return (*function)(call);
}

}  // namespace keel::python
