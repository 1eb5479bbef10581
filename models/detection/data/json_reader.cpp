#include "models/detection/data/json_reader.h"

#include <cmath>

#include "runtime/core/text.h"

namespace keel::detection {
namespace {

using Type = simdjson::ondemand::json_type;

// The token without the white space after it.
std::string_view token_of(JsonReader::Value& value) {
  const std::string_view token = value.raw_json_token();
  return token.substr(0, token.find_last_not_of(" \t\n") + 1);
}

std::string describe(JsonReader::Value& value) {
  const std::string_view token = token_of(value);
  if (token.starts_with('{')) return "an object";
  return token.starts_with('[') ? "a list" : printable(token.substr(0, 40));
}

}  // namespace

JsonReader::JsonReader(const fs::path& path)
    : path_(path.string()), text_(read_text_file(path, simdjson::SIMDJSON_MAXSIZE_BYTES)) {
  text_.reserve(text_.size() + simdjson::SIMDJSON_PADDING);
}

JsonReader::Value JsonReader::open(char bracket, std::string_view shape) {
  const std::size_t first = text_.find_first_not_of(" \t\n");
  if (first == std::string::npos || text_[first] != bracket) {
    throw InputError("{}: {} {}", path_, first == std::string::npos ? "empty, and not" : "not",
                     shape);
  }
  document_ = parser_.iterate(text_.data(), text_.size(), text_.capacity());
  is_open_ = true;
  if (text_[text_.find_last_not_of(" \t\n")] != (bracket == '{' ? '}' : ']')) {
    throw InputError("{}: not valid JSON: it ends in the middle\nIt may have been cut short.",
                     path_);
  }
  return document_.get_value();
}

Type JsonReader::enter(Value& value) {
  position_ = value.raw_json_token().data();
  Type type = Type::null;
  return value.type().get(type) == simdjson::SUCCESS ? type : Type::null;
}

void JsonReader::expect(Value& value, Type type, std::string_view name) {
  if (enter(value) != type) fail(fmt::format("must be {}, not {}", name, describe(value)));
}

double JsonReader::number(Value value) {
  const Type type = enter(value);
  if (double plain = 0; type == Type::number && value.get(plain) == simdjson::SUCCESS) return plain;
  const std::string_view token = token_of(value);
  if (token == "true" || token == "false") return token == "true";
  const bool quoted = type == Type::string;
  const auto parsed = parse_number<double>(quoted ? token.substr(1, token.size() - 2) : token);
  if (!parsed) fail(fmt::format("must be a number, not {}", describe(value)));
  return *parsed;
}

bool JsonReader::numbers(Value list, std::span<double> numbers) {
  expect(list, Type::array, "a list");
  std::size_t count = 0;
  for (Value item : list.get_array()) {
    const double value = number(item);
    if (count < numbers.size()) numbers[count] = value;
    ++count;
  }
  if (count != 0 && count != numbers.size()) {
    fail(fmt::format("must have {} numbers, not {}", numbers.size(), count));
  }
  return count != 0;
}

std::string_view JsonReader::text(Value value) {
  if (enter(value) == Type::number) return token_of(value);
  expect(value, Type::string, "a text");
  return value.get_string();
}

Id JsonReader::id(Value value) {
  const Type type = enter(value);
  if (type == Type::string) return std::string(text(value));
  if (std::int64_t whole = 0; value.get(whole) == simdjson::SUCCESS) return whole;
  // Tables that passed through NumPy or pandas write 7 as 7.0.
  const auto real = parse_number<double>(token_of(value));
  if (real && *real == std::trunc(*real) && std::abs(*real) < 0x1p53) {
    return static_cast<std::int64_t>(*real);
  }
  fail(fmt::format("must be a whole number of 64 bits or a text, not {}", describe(value)));
}

std::string JsonReader::place() const {
  if (!position_) return path_;
  return fmt::format("{}:{}", path_, 1 + std::count(text_.data(), position_, '\n'));
}

void JsonReader::fail(std::string_view problem) const {
  std::string subject = list_.empty() ? "" : fmt::format("{}[{}]", list_, entry_);
  if (!key_.empty()) subject += fmt::format("{}{}", subject.empty() ? "" : ".", key_);
  throw InputError("{}: {} {}", place(), subject.empty() ? "the file" : subject, problem);
}

void JsonReader::fail_syntax(simdjson::error_code code) {
  if (code == simdjson::MEMALLOC) throw std::bad_alloc();
  if (code == simdjson::UTF8_ERROR) throw InputError("{}: not UTF-8\nSave it as UTF-8.", path_);
  if (const char* at = nullptr; is_open_ && !document_.current_location().get(at)) position_ = at;
  const std::string_view message = simdjson::error_message(code);
  throw InputError("{}: not valid JSON{}\n{}", place(),
                   list_.empty() ? "" : fmt::format(", at {}[{}]", list_, entry_),
                   trim(message.substr(message.find(':') + 1)));
}

}  // namespace keel::detection
