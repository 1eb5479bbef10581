#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <simdjson.h>

#include "models/data/json_id.h"
#include "runtime/core/error.h"
#include "runtime/core/files.h"

namespace keel {

/// Walks once through a large JSON file without building a tree, and knows where it is when
/// something is wrong. What nobody asks for is skipped.
class JsonReader {
 public:
  using Value = simdjson::ondemand::value;

  explicit JsonReader(const fs::path& path);
  /// Reads `text`, which is one line of the file at `path`.
  JsonReader(std::string_view text, const fs::path& path, std::int64_t line);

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
    lists_.emplace_back(name, 0);
    for (Value entry : list.get_array()) {
      key_ = {};
      visit(entry);
      ++lists_.back().second;
    }
    lists_.pop_back();
  }

  /// Reads a number. Also takes one in quotes, true, false, and the NaN and Infinity that Python
  /// writes.
  double number(Value value);
  /// Fills `numbers` from a list of exactly that length. Returns false for an empty list.
  bool numbers(Value list, std::span<double> numbers);
  /// Reads a list of at most `most` numbers, which may be in nested lists, into one flat list.
  std::vector<double> flat_numbers(Value list, std::size_t most);
  std::string_view text(Value value);
  JsonId id(Value value);

  /// Throws "file:line: images[3].width problem", about the value that was read last.
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  Value open(char bracket, std::string_view shape);
  /// Notes the value's position.
  simdjson::ondemand::json_type enter(Value& value);
  void expect(Value& value, simdjson::ondemand::json_type type, std::string_view name);
  std::string place() const;
  /// The path of the current entry, such as "data_list[3].instances[0]".
  std::string entry_path() const;
  [[noreturn]] void fail_syntax(simdjson::error_code code);

  std::string path_;
  std::optional<std::int64_t> line_;
  std::string text_;
  simdjson::ondemand::parser parser_;
  simdjson::ondemand::document document_;
  bool is_open_ = false;

  const char* position_ = nullptr;
  std::vector<std::pair<std::string_view, std::int64_t>> lists_;  // Each with its current entry.
  std::string_view key_;
};

}  // namespace keel
