#include "runtime/config/python/value.h"

#include <cmath>

#include "runtime/config/python/token_stream.h"

namespace keel::python {

std::optional<std::string_view> Value::imported() const {
  const auto* later = get_if<Deferred>();
  if (!later || later->kind != Deferred::Kind::imported) return std::nullopt;
  return later->text;
}

std::optional<std::int64_t> Value::integer() const {
  if (const auto* flag = get_if<bool>()) return *flag ? 1 : 0;
  if (const auto* whole = get_if<std::int64_t>()) return *whole;
  return std::nullopt;
}

std::optional<double> Value::number() const {
  if (const auto* real = get_if<double>()) return *real;
  if (const auto whole = integer()) return static_cast<double>(*whole);
  return std::nullopt;
}

void Heap::spend(std::size_t steps) {
  if (steps > kMaxSteps - steps_) {
    throw Problem("the config passes the limit of {} steps and items here", kMaxSteps);
  }
  steps_ += steps;
}

Value Heap::text(std::string text) {
  spend_on_text(text.size());
  return {std::string_view(texts_.emplace_back(std::move(text)))};
}

Value Heap::sequence(Sequence::Kind kind, Values items) {
  spend(1 + items.size());
  return {&sequences_.emplace_back(Sequence{kind, std::move(items)})};
}

Value Heap::dict(bool inherited) {
  spend(1);
  return {&dicts_.emplace_back(Dict{inherited})};
}

std::string describe(const Value& value) {
  if (const auto* flag = value.get_if<bool>()) return *flag ? "True" : "False";
  if (const auto whole = value.integer()) return fmt::format("the number {}", *whole);
  if (const auto real = value.number()) return fmt::format("the float {}", *real);
  if (const auto* text = value.get_if<std::string_view>()) {
    return fmt::format("the text '{:.80}'", *text);
  }
  if (const Sequence* sequence = value.sequence()) {
    return sequence->kind == Sequence::Kind::tuple ? "a tuple" : "a list";
  }
  if (const auto name = value.imported()) return fmt::format("the imported {:.200}", *name);
  if (const auto* later = value.get_if<Deferred>()) {
    return later->kind == Deferred::Kind::reference ? fmt::format("{{{{_base_.{}}}}}", later->text)
                                                    : fmt::format("'{:.80}'", later->text);
  }
  return value.dict() ? "a dict" : "None";
}

void fail_type(const Value& value, std::string_view wanted) {
  const auto* later = value.get_if<Deferred>();
  if (!later) throw Problem("expected {} here, not {}", wanted, describe(value));
  if (value.imported()) {
    throw Problem("{} is only a name here, so computing with it is not supported\n{}",
                  describe(value), kHowToConvert);
  }
  throw Problem("{} is filled in only after this file is read, so nothing can be done with it\n{}",
                describe(value),
                later->kind == Deferred::Kind::reference
                    ? "Leave out the braces."
                    : "Use the variable that it names, as _base_.name.");
}

std::int64_t as_integer(const Value& value) {
  if (const auto whole = value.integer()) return *whole;
  fail_type(value, "a whole number");
}

double as_number(const Value& value) {
  if (const auto number = value.number()) return *number;
  fail_type(value, "a number");
}

std::string_view as_text(const Value& value) {
  if (const auto* text = value.get_if<std::string_view>()) return *text;
  fail_type(value, "text");
}

Dict& as_dict(const Value& value) {
  if (Dict* dict = value.dict()) return *dict;
  fail_type(value, "a dict");
}

std::int64_t truncated(double value) {
  if (std::abs(value) < 0x1p63) return static_cast<std::int64_t>(value);
  throw Problem("{} does not fit a whole number of 64 bits", value);
}

bool is_true(const Value& value) {
  if (const auto* text = value.get_if<std::string_view>()) return !text->empty();
  if (const Sequence* sequence = value.sequence()) return !sequence->items.empty();
  if (const Dict* dict = value.dict()) return !dict->entries.empty();
  return !value.is_none() && as_number(value) != 0;
}

int deeper(int depth) {
  if (depth < kMaxConfigDepth) return depth + 1;
  throw Problem("a value contains itself, or is nested more than {} levels deep", kMaxConfigDepth);
}

}  // namespace keel::python
