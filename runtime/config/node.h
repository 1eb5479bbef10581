#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/core/named.h"

namespace keel {

/// Limits on a config, far above real use. They bound what aliases and variables expand to, too.
inline constexpr int kMaxConfigDepth = 64;
inline constexpr std::size_t kMaxConfigKeys = 10'000;
inline constexpr std::size_t kMaxConfigWeight = 128U << 20U;

/// Where a value was written: a file and line, or a command-line option.
class Origin {
 public:
  Origin() = default;
  explicit Origin(std::string source);
  /// For a value that is given beside the config's files: by a flag, or by `Config::set`.
  static Origin of_override(std::string source);

  bool is_override() const { return is_override_; }
  bool is_in_same_file(const Origin& other) const {
    return at_line(0).text() == other.at_line(0).text();
  }
  Origin at_line(int line) const;
  /// For a value that a translation has moved: `text` also gives the key that it was written under.
  /// An empty `path` takes that back.
  Origin under_key(std::string path) const;
  const std::string* key() const { return key_.get(); }
  /// "configs/a.yaml:12".
  std::string text() const;

 private:
  std::shared_ptr<const std::string> source_;
  std::shared_ptr<const std::string> key_;
  int line_ = 0;
  bool is_override_ = false;
};

/// One value of a config, with everything below it. Every file format parses to this tree.
struct Node {
  using List = std::vector<Node>;
  using Map = Named<Node>;

  std::variant<std::monostate, bool, std::int64_t, double, std::string, List, Map> value{};
  Origin origin{};

  bool is_null() const { return std::holds_alternative<std::monostate>(value); }
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value);
  }
  template <class T>
  T* get_if() {
    return std::get_if<T>(&value);
  }

  /// A mapping's value by key or a list's item by index; null if there is none.
  const Node* child(std::string_view key) const;
  Node* child(std::string_view key);
  /// Like `child`, along a dotted path such as "model.backbone.depth" or "custom_hooks.0".
  const Node* find(std::string_view path) const;
};

/// For messages: "a list", "the number 3", "the text 'abc'".
std::string describe(const Node& node);

/// Counts what a config grows to, and throws InputError once it passes the limits.
class SizeBudget {
 public:
  /// Charges for a copy of `node` placed `depth` levels down.
  void charge(const Node& node, int depth, const Origin& origin);

 private:
  std::size_t weight_ = 0;
};

}  // namespace keel
