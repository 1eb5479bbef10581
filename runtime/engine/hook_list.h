#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/engine/hook.h"

namespace keel {

/// A config's `default_hooks` and `custom_hooks`, in the order they are called.
class HookList {
 public:
  HookList(const Options& config, const Registry& registry, Hook::Context context);

  /// Whether the hook under this key of `default_hooks` is accepted without being built.
  static bool ignores(std::string_view key);

  /// Adds a hook of the host program's, which is called after all others.
  void append(std::unique_ptr<Hook> hook) { entries_.push_back({0, std::move(hook)}); }

  template <class... Parameters, class... Arguments>
  void call(void (Hook::*mount_point)(Run&, Parameters...), Run& run, Arguments&&... arguments) {
    for (const Entry& entry : entries_) (*entry.hook.*mount_point)(run, arguments...);
  }

  /// Calls `before`, then `work`, then `after` on each hook whose `before` has returned. The first
  /// exception is rethrown only after that.
  using MountPoint = void (Hook::*)(Run&);
  void call_around(MountPoint before, MountPoint after, Run& run,
                   const std::function<void()>& work);

  /// The switches of all hooks, in the order of their steps.
  std::vector<Switch> switches() const;

  /// The priority of the hook with that `Hook::name`, if there is one.
  std::optional<int> priority_of(std::string_view name) const;

  bool allow_working_ahead() const {
    return std::ranges::all_of(entries_, &Hook::allows_working_ahead, &Entry::hook);
  }

 private:
  struct Entry {
    int priority;
    std::unique_ptr<Hook> hook;
  };

  void add(const Options& options, std::string_view default_type, const Registry& registry,
           const Hook::Context& context);

  std::vector<Entry> entries_;
};

}  // namespace keel
