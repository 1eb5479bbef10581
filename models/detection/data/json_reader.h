#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include <simdjson.h>

#include "models/detection/data/record.h"
#include "runtime/core/files.h"

namespace keel::detection {

/// Walks once through a large JSON file without building a tree, and knows where it is when
/// something is wrong. What nobody asks for is skipped.
class JsonReader {
 public:
  using Value = simdjson::ondemand::value;

  explicit JsonReader(const fs::path& path);

  /// Calls `visit(root)`. `shape` is what the file should be, which opens with `bracket`.
  void read(char bracket, std::string_view shape, const auto& visit) {
    try {
      visit(open(bracket, shape));
    } catch (const simdjson::simdjson_error& error) {
      fail_syntax(error.error());
    }
    if (!document_.at_end()) fail_syntax(simdjson::TRAILING_CONTENT);
  }

  /// Calls `visit(key, value)` for each member that is not null, and insists on those `required`.
  void members(Value object, std::initializer_list<std::string_view> required, const auto& visit) {
    expect(object, simdjson::ondemand::json_type::object, "an object");
    const char* start = position_;
    std::uint32_t seen = 0;
    for (simdjson::ondemand::field field : object.get_object()) {
      const std::string_view key = field.unescaped_key();
      if (field.value().is_null()) continue;
      seen |= 1U << static_cast<unsigned>(std::ranges::find(required, key) - required.begin());
      key_ = key;
      visit(key, field.value());
    }
    key_ = {};
    position_ = start;
    const auto missing = static_cast<std::size_t>(std::countr_one(seen));
    if (missing < required.size()) fail(fmt::format("has no \"{}\"", required.begin()[missing]));
  }

  /// Calls `visit(value)` for each entry of a list, which messages call `name`.
  void entries(Value list, std::string_view name, const auto& visit) {
    expect(list, simdjson::ondemand::json_type::array, "a list");
    list_ = name;
    entry_ = 0;
    for (Value entry : list.get_array()) {
      key_ = {};
      visit(entry);
      ++entry_;
    }
    list_ = {};
  }

  /// Also takes a number in quotes, true, false, and the NaN and Infinity that Python writes.
  double number(Value value);
  /// Fills `numbers` from a list of exactly that length. Returns false for an empty list.
  bool numbers(Value list, std::span<double> numbers);
  std::string_view text(Value value);
  Id id(Value value);

  /// Throws "file:line: images[3].width problem", about the value that was read last.
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  Value open(char bracket, std::string_view shape);
  /// Notes the value's position.
  simdjson::ondemand::json_type enter(Value& value);
  void expect(Value& value, simdjson::ondemand::json_type type, std::string_view name);
  std::string place() const;
  [[noreturn]] void fail_syntax(simdjson::error_code code);

  std::string path_;
  std::string text_;
  simdjson::ondemand::parser parser_;
  simdjson::ondemand::document document_;
  bool is_open_ = false;

  const char* position_ = nullptr;
  std::string_view list_;
  std::int64_t entry_ = 0;
  std::string_view key_;
};

}  // namespace keel::detection
