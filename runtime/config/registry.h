#pragma once

#include <any>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/config/options.h"

namespace keel {

/// Maps the `type` names in configs to the code that builds them.
///
/// An interface `Base` that is built this way declares `static constexpr std::string_view kKind`
/// and a type `Base::Context`: what its components are told besides their options.
class Registry {
 public:
  template <class Base>
  using Factory =
      std::function<std::unique_ptr<Base>(const Options&, const typename Base::Context&)>;

  struct Entry {
    std::string kind;
    std::string scope;
    std::string name;
    std::any factory;
    bool runs_code = false;

    std::string qualified_name() const { return scope.empty() ? name : scope + "." + name; }
  };

  /// `name` is "scope.Name" for a toolbox's component, or "Name" for one that every scope sees.
  template <class Base>
  void add(std::string_view name, Factory<Base> factory) {
    add_entry(Base::kKind, name, std::move(factory));
  }

  /// Adds a class that is constructed from its options and, if it wants it, the context.
  template <class Base, class Component>
  void add(std::string_view name) {
    add<Base>(name, [](const Options& options, const typename Base::Context& context) {
      if constexpr (std::is_constructible_v<Component, const Options&, decltype(context)>) {
        return std::make_unique<Component>(options, context);
      } else {
        return std::make_unique<Component>(options);
      }
    });
  }

  /// Builds the component that `options` names by its `type`, and refuses keys it did not read.
  template <class Base>
  std::unique_ptr<Base> build(const Options& options, const typename Base::Context& context,
                              std::string_view default_type = {}) const {
    auto component = build_named<Base>(options, "type", context, default_type);
    options.finish();
    return component;
  }

  /// Builds the component that `key` names, as `ema_type` does. It shares `options` with its owner,
  /// so keys that it does not read are not refused here.
  template <class Base>
  std::unique_ptr<Base> build_named(const Options& options, std::string_view key,
                                    const typename Base::Context& context,
                                    std::string_view default_type = {}) const {
    const Entry& entry = resolve(Base::kKind, options, key, default_type);
    return std::any_cast<const Factory<Base>&>(entry.factory)(options, context);
  }

  /// Marks the last component added as running code from a file that its options name. A config
  /// cannot use such a component until the user has called `allow_code_from_files`.
  void mark_as_running_code() { entries_.back().runs_code = true; }
  void allow_code_from_files() { allows_code_ = true; }

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  void add_entry(std::string_view kind, std::string_view name, std::any factory);
  const Entry& resolve(std::string_view kind, const Options& options, std::string_view key,
                       std::string_view default_type) const;

  std::vector<Entry> entries_;
  bool allows_code_ = false;
};

/// The Context of components that need none.
struct NoContext {};

/// A type's name without its scope: "ResNet" for "mmdet.ResNet".
std::string_view unscoped(std::string_view type);

}  // namespace keel
