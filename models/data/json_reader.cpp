#include "models/data/json_reader.h"

#include <cmath>

#include "runtime/core/text.h"

namespace keel {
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

JsonReader::JsonReader(std::string_view text, const fs::path& path, std::int64_t line)
    : path_(path.string()), line_(line), text_(text) {
  text_.reserve(text_.size() + simdjson::SIMDJSON_PADDING);
}

JsonReader::Value JsonReader::open(char bracket, std::string_view shape) {
  const std::size_t first = text_.find_first_not_of(" \t\n");
  if (first == std::string::npos || text_[first] != bracket) {
    throw InputError("{}: {} {}", place(), first == std::string::npos ? "empty, and not" : "not",
                     shape);
  }
  document_ = parser_.iterate(text_.data(), text_.size(), text_.capacity());
  is_open_ = true;
  if (text_[text_.find_last_not_of(" \t\n")] != (bracket == '{' ? '}' : ']')) {
    throw InputError("{}: not valid JSON: it ends in the middle\nIt may have been cut short.",
                     place());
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

std::vector<double> JsonReader::flat_numbers(Value list, std::size_t most) {
  std::vector<double> numbers;
  const auto add = [&](Value item) {
    if (numbers.size() == most) fail(fmt::format("has more than the limit of {} numbers", most));
    numbers.push_back(number(item));
  };
  expect(list, Type::array, "a list");
  for (Value item : list.get_array()) {
    if (enter(item) != Type::array) {
      add(item);
      continue;
    }
    for (Value inner : item.get_array()) add(inner);
  }
  return numbers;
}

std::string_view JsonReader::text(Value value) {
  if (enter(value) == Type::number) return token_of(value);
  expect(value, Type::string, "a text");
  return value.get_string();
}

JsonId JsonReader::id(Value value) {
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
  if (line_) return fmt::format("{}:{}", path_, *line_);
  if (!position_) return path_;
  return fmt::format("{}:{}", path_, 1 + std::count(text_.data(), position_, '\n'));
}

std::string JsonReader::entry_path() const {
  std::vector<std::string> parts;
  parts.reserve(lists_.size());
  for (const auto& [name, entry] : lists_) parts.push_back(fmt::format("{}[{}]", name, entry));
  return fmt::to_string(fmt::join(parts, "."));
}

void JsonReader::fail(std::string_view problem) const {
  std::string subject = entry_path();
  if (!key_.empty()) subject += fmt::format("{}{}", subject.empty() ? "" : ".", key_);
  if (subject.empty()) subject = line_ ? "the line" : "the file";
  throw InputError("{}: {} {}", place(), subject, problem);
}

void JsonReader::fail_syntax(simdjson::error_code code) {
  if (code == simdjson::MEMALLOC) throw std::bad_alloc();
  if (code == simdjson::UTF8_ERROR) throw InputError("{}: not UTF-8\nSave it as UTF-8.", path_);
  if (const char* at = nullptr; is_open_ && !document_.current_location().get(at)) position_ = at;
  const std::string_view message = simdjson::error_message(code);
  throw InputError("{}: not valid JSON{}\n{}", place(),
                   lists_.empty() ? "" : ", at " + entry_path(),
                   trim(message.substr(message.find(':') + 1)));
}

}  // namespace keel
