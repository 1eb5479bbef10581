#include "runtime/config/python/operators.h"

#include <algorithm>
#include <cmath>
#include <compare>

#include "runtime/config/python/containers.h"
#include "runtime/config/python/formatting.h"

namespace keel::python {
namespace {

[[noreturn]] void fail_operands(std::string_view operation, const Value& left, const Value& right) {
  for (const Value& operand : {left, right}) {
    if (operand.get_if<Deferred>()) fail_type(operand, "a value");
  }
  throw Problem("`{}` does not apply to {} and {}", operation, describe(left), describe(right));
}

std::int64_t whole_arithmetic(std::string_view operation, std::int64_t a, std::int64_t b) {
  std::int64_t result = 1;
  bool overflow = false;
  if (operation == "+") {
    overflow = __builtin_add_overflow(a, b, &result);
  } else if (operation == "-") {
    overflow = __builtin_sub_overflow(a, b, &result);
  } else if (operation == "*") {
    overflow = __builtin_mul_overflow(a, b, &result);
  } else if (operation == "**") {
    // Past 64 factors, only the sign of a result that fits can change.
    for (auto left = std::min(b, 64 + b % 2); left > 0 && !overflow; --left) {
      overflow = __builtin_mul_overflow(result, a, &result);
    }
  } else if (b == -1) {
    result = operation == "%" ? 0 : whole_arithmetic("-", 0, a);
  } else {
    // Python rounds a quotient down, and C++ towards zero.
    const std::int64_t excess = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
    result = operation == "%" ? a % b + excess * b : a / b - excess;
  }
  if (overflow) throw Problem("{} {} {} does not fit a whole number of 64 bits", a, operation, b);
  return result;
}

double real_arithmetic(std::string_view operation, double a, double b) {
  if (operation == "+") return a + b;
  if (operation == "-") return a - b;
  if (operation == "*") return a * b;
  if (operation == "/") return a / b;
  if (operation == "**") {
    if (const double power = std::pow(a, b); std::isfinite(power)) return power;
    throw Problem("{} ** {} is not a finite real number", a, b);
  }
  const double remainder = std::fmod(a, b);
  const bool excess = remainder != 0 && (remainder < 0) != (b < 0);
  if (operation == "%") return std::copysign(excess ? remainder + b : remainder, b);
  const double quotient = (a - remainder) / b - (excess ? 1 : 0);
  const double whole = std::floor(quotient);
  return std::copysign(quotient - whole > 0.5 ? whole + 1 : whole, a / b);
}

Value arithmetic(std::string_view operation, const Value& left, const Value& right) {
  const double b = as_number(right);
  if (b == 0 && (operation.starts_with('/') || operation == "%")) throw Problem("division by zero");
  if (left.integer() && right.integer() && operation != "/" && (operation != "**" || b >= 0)) {
    return {whole_arithmetic(operation, as_integer(left), as_integer(right))};
  }
  return {real_arithmetic(operation, as_number(left), b)};
}

Value repeat(Heap& heap, const Value& part, std::int64_t times) {
  const Sequence* sequence = part.sequence();
  const auto count = static_cast<std::size_t>(std::max<std::int64_t>(times, 0));
  heap.spend(count);
  if (!sequence) {
    heap.spend_on_text(count * as_text(part).size());
    std::string text;
    for (std::size_t i = 0; i < count; ++i) text += as_text(part);
    return heap.text(std::move(text));
  }
  heap.spend(count * sequence->items.size());
  Values items;
  for (std::size_t i = 0; i < count; ++i) {
    items.insert(items.end(), sequence->items.begin(), sequence->items.end());
  }
  return heap.sequence(sequence->kind, std::move(items));
}

bool are_alike(const Sequence* a, const Sequence* b) {
  constexpr auto kEither = Sequence::Kind::inherited;
  return a && b && (a->kind == b->kind || a->kind == kEither || b->kind == kEither);
}

bool equal(Heap& heap, const Value& left, const Value& right, int depth);

std::partial_ordering order(Heap& heap, const Value& left, const Value& right, int depth) {
  heap.spend(1);
  if (left.integer() && right.integer()) return *left.integer() <=> *right.integer();
  if (left.number() && right.number()) return *left.number() <=> *right.number();
  if (left.get_if<std::string_view>() && right.get_if<std::string_view>()) {
    heap.spend_on_text(as_text(left).size());
    return as_text(left) <=> as_text(right);
  }
  if (!are_alike(left.sequence(), right.sequence())) fail_operands("<", left, right);
  const Values& a = left.sequence()->items;
  const Values& b = right.sequence()->items;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (!equal(heap, a[i], b[i], deeper(depth))) return order(heap, a[i], b[i], deeper(depth));
  }
  return a.size() <=> b.size();
}

bool equal(Heap& heap, const Value& left, const Value& right, int depth) {
  heap.spend(1);
  if (left.get_if<Deferred>() || right.get_if<Deferred>()) fail_operands("==", left, right);
  const auto same = [&](const Value& a, const Value& b) {
    return equal(heap, a, b, deeper(depth));
  };
  if (left.sequence() || right.sequence()) {
    return are_alike(left.sequence(), right.sequence()) &&
           std::ranges::equal(left.sequence()->items, right.sequence()->items, same);
  }
  if (left.dict() && right.dict()) {
    return left.dict()->entries.size() == right.dict()->entries.size() &&
           std::ranges::all_of(left.dict()->entries, [&](const auto& named) {
             const Value* other = find_key(heap, *right.dict(), named.second.key);
             return other && same(named.second.value, *other);
           });
  }
  if (left.data.index() != right.data.index() && !(left.number() && right.number())) return false;
  return left.is_none() || std::is_eq(order(heap, left, right, depth));
}

bool contains(Heap& heap, const Value& container, const Value& item) {
  if (Dict* dict = container.dict()) return find_key(heap, *dict, item) != nullptr;
  if (const auto* text = container.get_if<std::string_view>()) {
    return find_text(heap, *text, as_text(item)) != std::string_view::npos;
  }
  return std::ranges::any_of(items_of(heap, container),
                             [&](const Value& other) { return equal(heap, item, other, 0); });
}

bool is_same(const Value& left, const Value& right) {
  if (left.get_if<Deferred>()) fail_operands("is", left, right);
  if (!right.is_none() && !right.get_if<bool>()) {
    throw Problem("`is` is supported only before None, True and False\nWrite == or !=.");
  }
  return left.data.index() == right.data.index() && left.integer() == right.integer();
}

}  // namespace

Value operate(Heap& heap, std::string_view operation, const Value& left, const Value& right) {
  const bool is_text = left.get_if<std::string_view>() != nullptr;
  if (operation != "|" && left.number() && right.number()) {
    return arithmetic(operation, left, right);
  }
  if (operation == "%" && is_text) return heap.text(format_percent(heap, as_text(left), right));
  if (operation == "*" && left.integer()) return repeat(heap, right, as_integer(left));
  if (operation == "*" && right.integer()) return repeat(heap, left, as_integer(right));
  if (operation == "+" && is_text && right.get_if<std::string_view>()) {
    return heap.text(std::string(as_text(left)).append(as_text(right)));
  }
  if (operation == "+" && are_alike(left.sequence(), right.sequence())) {
    Values items = left.sequence()->items;
    items.insert(items.end(), right.sequence()->items.begin(), right.sequence()->items.end());
    return heap.sequence(std::min(left.sequence()->kind, right.sequence()->kind), std::move(items));
  }
  if (operation == "|" && left.dict() && right.dict()) {
    const bool merges = left.dict()->inherited || right.dict()->inherited;
    const Value result = heap.dict(merges);
    update(heap, *result.dict(), merges ? deep_copy(heap, left) : left);
    update(heap, *result.dict(), right);
    return result;
  }
  fail_operands(operation, left, right);
}

bool compare(Heap& heap, std::string_view operation, const Value& left, const Value& right) {
  if (operation == "==" || operation == "!=") {
    return equal(heap, left, right, 0) == (operation == "==");
  }
  if (operation.ends_with("in")) return contains(heap, right, left) == (operation == "in");
  if (operation.starts_with("is")) return is_same(left, right) == (operation == "is");
  const std::partial_ordering result = order(heap, left, right, 0);
  if (std::is_eq(result)) return operation.ends_with('=');
  return operation.starts_with('<') ? std::is_lt(result) : std::is_gt(result);
}

void sort_values(Heap& heap, Values& values, bool reverse) {
  Values sorted = values;  // A copy, since an item may hold the list itself.
  std::ranges::stable_sort(sorted, [&](const Value& a, const Value& b) {
    const std::partial_ordering result = order(heap, a, b, 0);
    if (result == std::partial_ordering::unordered) throw Problem("NaN cannot be sorted");
    return reverse ? std::is_gt(result) : std::is_lt(result);
  });
  values = std::move(sorted);
}

}  // namespace keel::python
