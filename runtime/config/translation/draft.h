#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/options.h"
#include "runtime/core/json.h"

namespace keel::translation {

/// A mapping that is being rewritten into today's schema. Values keep their origins, and a key that
/// nothing rewrites stays, so that the component that gets it refuses it at the user's own line.
///
/// A null value counts as absent.
class Draft {
 public:
  /// A null node becomes an empty mapping. Anything else that is no mapping is an InputError.
  Draft(Node node);  // NOLINT(google-explicit-constructor)
  /// A new component, which messages place at `origin`.
  Draft(std::string_view type, const Origin& origin);

  const Node& node() const { return node_; }
  const Origin& origin() const { return node_.origin; }
  bool empty() const;

  /// Empty if it has none.
  std::string type() const { return get_or<std::string>("type", ""); }

  /// `path` may have dots.
  const Node* find(std::string_view path) const;
  bool has(std::string_view path) const { return find(path) != nullptr; }

  /// Reads a value as `Options` does.
  template <class T>
  T get_or(std::string_view key, T fallback, const Bounds& bounds = {}) const {
    return Options(node_).get_or(key, std::move(fallback), bounds);
  }

  /// These remove the key. An absent one gives a null node, the fallback, an empty mapping or no
  /// items.
  Node take(std::string_view key);
  template <class T>
  T take_or(std::string_view key, T fallback, const Bounds& bounds = {}) {
    T value = get_or(key, std::move(fallback), bounds);
    take(key);
    return value;
  }
  /// A single mapping counts as a list of one.
  std::vector<Draft> take_list(std::string_view key);

  /// These create the mappings on the way to `path`. A null node sets nothing.
  Draft& set(std::string_view path, Node value);
  Draft& set(std::string_view path, const Draft& value) { return set(path, value.node_); }
  Draft& set(std::string_view path, const std::vector<Draft>& items);
  Draft& set(std::string_view path, const Json& value);
  Draft& set_default(std::string_view path, const Json& value) {
    return has(path) ? *this : set(path, value);
  }

  /// Sets every key that `other` has.
  Draft& update(const Draft& other);

  Draft& rename(std::string_view key, std::string_view new_path) {
    return set(new_path, take(key));
  }
  Draft& retype(std::string_view type) { return set("type", Json(type)); }

  /// Reverses a pair, as from (height, width) to (width, height). A single number stays.
  Draft& reverse(std::string_view key);

  /// For keys that cannot change a run's result.
  Draft& drop(std::initializer_list<std::string_view> keys);
  /// For a key that today's component lacks: drops it if it has this value, in YAML, which changes
  /// nothing.
  Draft& drop_if(std::string_view key, std::string_view value);

  /// Rewrites the mapping under `key`, or each mapping of a list there, if there is one.
  Draft& edit(std::string_view key, const std::function<void(Draft&)>& change);

  /// Marks a component as one that Keel lacks in this form, as in `lack("with several scales")`.
  /// Its type then names no component, so it is listed with all the others that the config lacks.
  Draft& lack(std::string_view form) { return retype(fmt::format("{} {}", type(), form)); }

 private:
  Node node_;
};

/// Whether a mapping anywhere in `node` has one of these types.
bool names_any_type(const Node& node, std::initializer_list<std::string_view> types);

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names);

}  // namespace keel::translation
