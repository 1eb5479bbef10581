#include "runtime/config/python/builtins.h"

#include <algorithm>
#include <cmath>

#include "runtime/config/python/containers.h"
#include "runtime/config/python/formatting.h"
#include "runtime/config/python/operators.h"
#include "runtime/core/text.h"

namespace keel::python {
namespace {

Values optional_items(const Call& call) {
  const Value iterable = call.bind(0, {"iterable"}).front();
  return call.positional.empty() ? Values{} : items_of(call.heap, iterable);
}

Value make_dict(const Call& call) {
  if (call.positional.empty()) return call.keywords;
  if (call.positional.size() > 1) throw Problem("dict() takes at most one value without a name");
  const Value result = call.heap.dict();
  update(call.heap, *result.dict(), call.positional.front());
  update(call.heap, *result.dict(), call.keywords);
  return result;
}

template <class T>
T number_from_text(Heap& heap, const Value& value) {
  std::string text(trim(to_text(heap, value)));
  std::erase(text, '_');
  if (const auto number = parse_number<T>(text.substr(text.starts_with('+') ? 1 : 0))) {
    return *number;
  }
  throw Problem("{} is not a number of this kind", describe(value));
}

Value make_int(const Call& call) {
  const Value value = call.only();
  if (value.get_if<std::string_view>()) return {number_from_text<std::int64_t>(call.heap, value)};
  return {value.integer() ? as_integer(value) : truncated(as_number(value))};
}

Value make_float(const Call& call) {
  const Value value = call.only();
  if (value.get_if<std::string_view>()) return {number_from_text<double>(call.heap, value)};
  return {as_number(value)};
}

Value length(const Call& call) {
  const Value value = call.only();
  if (const Sequence* sequence = value.sequence()) return {std::ssize(sequence->items)};
  return {std::ssize(items_of(call.heap, value))};
}

Value range(const Call& call) {
  const Values bounds = call.bind(1, {"start", "stop", "step"});
  const std::size_t given = call.positional.size();
  const bool from_zero = given < 2;
  Values items;
  for (const std::int64_t number :
       count_from(call.heap, from_zero ? 0 : as_integer(bounds[0]),
                  as_integer(bounds[from_zero ? 0 : 1]), given < 3 ? 1 : as_integer(bounds[2]))) {
    items.push_back({number});
  }
  return call.heap.list(std::move(items));
}

Value enumerate(const Call& call) {
  const Values arguments = call.bind(1, {"iterable", "start"});
  Value index{arguments[1].is_none() ? std::int64_t{0} : as_integer(arguments[1])};
  Values items = items_of(call.heap, arguments[0]);
  for (Value& item : items) {
    item = call.heap.tuple({index, item});
    index = operate(call.heap, "+", index, {std::int64_t{1}});
  }
  return call.heap.list(std::move(items));
}

Value zip(const Call& call) {
  if (is_true(call.keywords)) throw Problem("zip() takes no named arguments here");
  std::vector<Values> columns;
  for (const Value& iterable : call.positional) columns.push_back(items_of(call.heap, iterable));
  Values rows(columns.empty() ? 0 : std::ranges::min_element(columns, {}, &Values::size)->size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i] = call.heap.tuple({});
    for (const Values& column : columns) rows[i].sequence()->items.push_back(column[i]);
  }
  return call.heap.list(std::move(rows));
}

Value reversed(const Call& call) {
  const Values items = items_of(call.heap, call.only());
  return call.heap.list({items.rbegin(), items.rend()});
}

Value sorted(const Call& call) {
  const Values arguments = call.bind(1, {"iterable", "reverse"});
  Values items = items_of(call.heap, arguments[0]);
  sort_values(call.heap, items, is_true(arguments[1]));
  return call.heap.list(std::move(items));
}

Value sum(const Call& call) {
  const Values arguments = call.bind(1, {"iterable", "start"});
  Value total = arguments[1].is_none() ? Value{std::int64_t{0}} : arguments[1];
  for (const Value& item : items_of(call.heap, arguments[0])) {
    total = operate(call.heap, "+", total, item);
  }
  return total;
}

Value extreme(const Call& call) {
  const bool several = call.positional.size() > 1 && !is_true(call.keywords);
  const Values items = several ? call.positional : items_of(call.heap, call.only());
  if (items.empty()) throw Problem("{}() is given no items", call.name);
  return *std::ranges::min_element(items, [&](const Value& a, const Value& b) {
    return compare(call.heap, call.name == "min" ? "<" : ">", a, b);
  });
}

Value absolute(const Call& call) {
  const Value value = call.only();
  if (!value.integer()) return {std::abs(as_number(value))};
  return operate(call.heap, as_integer(value) < 0 ? "-" : "+", {std::int64_t{0}}, value);
}

Value rounded(const Call& call) {
  const Values arguments = call.bind(1, {"number", "ndigits"});
  const auto whole = arguments[0].integer();
  const double number = as_number(arguments[0]);
  if (arguments[1].is_none()) return {whole ? *whole : truncated(std::nearbyint(number))};
  const auto digits = std::clamp<std::int64_t>(as_integer(arguments[1]), -308, 340);
  if (digits < 0) {
    const double unit = std::pow(10.0, static_cast<double>(-digits));
    const double result = std::nearbyint(number / unit) * unit;
    return whole ? Value{truncated(result)} : Value{result};
  }
  if (whole) return {*whole};
  // Rounds through the decimal digits, as Python does: 2.675 is a little less than it looks.
  call.heap.spend_on_text(digits);
  return {parse_number<double>(fmt::format("{:.{}f}", number, digits)).value_or(number)};
}

Value power(const Call& call) {
  const Values arguments = call.bind(2, {"base", "exp"});
  return operate(call.heap, "**", arguments[0], arguments[1]);
}

Value any(const Call& call) {
  return {std::ranges::any_of(items_of(call.heap, call.only()), is_true)};
}

Value all(const Call& call) {
  return {std::ranges::all_of(items_of(call.heap, call.only()), is_true)};
}

}  // namespace

const Named<Function>& builtins() {
  static const Named<Function> functions{
      {"dict", make_dict},
      {"list", [](const Call& call) { return call.heap.list(optional_items(call)); }},
      {"tuple", [](const Call& call) { return call.heap.tuple(optional_items(call)); }},
      {"str", [](const Call& call) { return call.heap.text(to_text(call.heap, call.only())); }},
      {"bool", [](const Call& call) { return Value{is_true(call.only())}; }},
      {"int", make_int},
      {"float", make_float},
      {"len", length},
      {"range", range},
      {"enumerate", enumerate},
      {"zip", zip},
      {"reversed", reversed},
      {"sorted", sorted},
      {"sum", sum},
      {"min", extreme},
      {"max", extreme},
      {"abs", absolute},
      {"round", rounded},
      {"pow", power},
      {"any", any},
      {"all", all},
  };
  return functions;
}

}  // namespace keel::python
