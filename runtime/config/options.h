#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/node.h"

namespace keel {

/// The numbers that an option accepts, ends included unless `open_below`.
struct Bounds {
  double low = std::numeric_limits<double>::lowest();
  double high = std::numeric_limits<double>::max();
  bool open_below = false;
};

inline constexpr Bounds kPositive{.low = 0, .open_below = true};
inline constexpr Bounds kNonNegative{.low = 0};
inline constexpr Bounds kFraction{.low = 0, .high = 1};
/// For steps, epochs and sizes: small enough that a product of two cannot overflow.
inline constexpr Bounds kCount{.low = 1, .high = 2e9};
inline constexpr Bounds kCountOrZero{.low = 0, .high = 2e9};

/// Reads one mapping of a config by key and type, and remembers what was asked for, so that
/// `finish` can refuse the rest. Every error is an InputError with the file, line and path.
///
/// A null value counts as absent. Copies share the record of which keys were read. The config's
/// tree must outlive every copy.
class Options {
 public:
  explicit Options(const Node& root);

  /// T is bool, std::int64_t, double, std::string, or a std::vector of those, nested or not.
  template <class T>
  std::optional<T> find(std::string_view key, const Bounds& bounds = {}) const {
    const Node* node = take(key);
    if (!node) return std::nullopt;
    T value{};
    convert(*node, path(key), bounds, value);
    return value;
  }

  template <class T>
  T get(std::string_view key, const Bounds& bounds = {}) const {
    if (auto value = find<T>(key, bounds)) return *std::move(value);
    fail_missing(key);
  }

  template <class T>
  T get_or(std::string_view key, T fallback, const Bounds& bounds = {}) const {
    return find<T>(key, bounds).value_or(std::move(fallback));
  }

  /// For keys that upstream lets hold one value or a list of them.
  template <class T>
  std::vector<T> one_or_many(std::string_view key, std::vector<T> fallback = {},
                             const Bounds& bounds = {}) const {
    const Node* node = take(key);
    if (!node) return fallback;
    if (node->get_if<Node::List>()) return get<std::vector<T>>(key, bounds);
    return {get<T>(key, bounds)};
  }

  /// A list of exactly `size` values.
  template <class T>
  std::vector<T> tuple(std::string_view key, std::vector<T> fallback,
                       const Bounds& bounds = {}) const {
    const std::size_t size = fallback.size();
    std::vector<T> values = get_or(key, std::move(fallback), bounds);
    if (values.size() != size) {
      fail(key, fmt::format("needs {} values, not {}", size, values.size()));
    }
    return values;
  }

  /// The value that the key's text names in `choices`.
  template <class T>
  T choice(std::string_view key, const Named<T>& choices, T fallback) const {
    const auto name = find<std::string>(key);
    if (!name) return fallback;
    if (const T* value = choices.find(*name)) return *value;
    fail_choice(key, *name, choices.names());
  }

  /// The key's text, which must be one of `choices`. The first is the default.
  std::string one_of(std::string_view key, const std::vector<std::string>& choices) const;

  /// A size with its unit, such as 500MiB.
  std::optional<std::uintmax_t> find_bytes(std::string_view key) const;

  /// A nested mapping. An absent one reads as empty.
  Options section(std::string_view key) const;
  Options required_section(std::string_view key) const;
  /// A list of mappings.
  std::vector<Options> sections(std::string_view key) const;
  /// Like `sections`, for keys that upstream also lets hold a single mapping.
  std::vector<Options> one_or_many_sections(std::string_view key) const;

  /// A list of lists of mappings. An entry that is a single mapping counts as a list of one.
  std::vector<std::vector<Options>> section_lists(std::string_view key) const;

  /// The value as written, or null. Like every read, it marks the key as known.
  const Node* take(std::string_view key) const;
  bool has(std::string_view key) const { return take(key) != nullptr; }
  /// Whether the key is set to null, which for a few keys differs from leaving it out.
  bool is_set_to_null(std::string_view key) const;
  std::vector<std::string> keys() const;
  std::vector<std::string> unread_keys() const;

  /// Accepts upstream keys that cannot matter to Keel, and notes them for `inapplicable_keys`.
  void inapplicable(std::initializer_list<std::string_view> keys) const;
  /// Accepts an upstream key only if it is absent or has the one value, in YAML, that Keel
  /// supports.
  void supports_only(std::string_view key, std::string_view value) const;
  /// The paths noted by `inapplicable` anywhere in the config.
  std::vector<std::string> inapplicable_keys() const;

  /// Refuses any key, here or in a section opened from here, that nothing asked for.
  void finish() const;

  /// The mapping as it is written, which is empty for an absent section. It marks no key as known.
  const Node::Map& entries() const;

  /// The scope in which `type` names are looked up first. Sections opened later inherit it.
  const std::string& scope() const;
  void set_scope(std::string scope) const;

  /// "configs/a.yaml:12": where the key is set, or else where this mapping is.
  std::string where(std::string_view key = {}) const;
  /// The key's dotted path, such as "model.backbone.depth".
  std::string path(std::string_view key = {}) const;
  /// Throws "... is missing", or names the key that seems to be its misspelling.
  [[noreturn]] void fail_missing(std::string_view key) const;
  /// Throws "where: path problem".
  [[noreturn]] void fail(std::string_view key, std::string_view problem) const;

 private:
  struct State;
  explicit Options(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Options open(const Node& node, const std::string& path) const;

  [[noreturn]] void fail_choice(std::string_view key, std::string_view name,
                                const std::vector<std::string>& choices) const;

  static void convert(const Node& node, const std::string& path, const Bounds& bounds, bool& out);
  static void convert(const Node& node, const std::string& path, const Bounds& bounds, double& out);
  static void convert(const Node& node, const std::string& path, const Bounds& bounds,
                      std::int64_t& out);
  static void convert(const Node& node, const std::string& path, const Bounds& bounds,
                      std::string& out);
  static const Node::List& items_of(const Node& node, const std::string& path);

  template <class T>
  static void convert(const Node& node, const std::string& path, const Bounds& bounds,
                      std::vector<T>& out) {
    for (const Node& item : items_of(node, path)) {
      const std::string item_path = fmt::format("{}.{}", path, out.size());
      convert(item, item_path, bounds, out.emplace_back());
    }
  }

  std::shared_ptr<State> state_;
};

}  // namespace keel
