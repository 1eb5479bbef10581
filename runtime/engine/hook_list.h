#pragma once

#include <memory>
#include <vector>

#include "runtime/engine/hook.h"

namespace keel {

/// A config's `default_hooks` and `custom_hooks`, in the order they are called.
class HookList {
 public:
  HookList(const Options& config, const Registry& registry, const Hook::Context& context);

  /// Whether the hook under this key of `default_hooks` is accepted without being built.
  static bool ignores(std::string_view key);

  /// One of the host program's, which is called after all others.
  void append(std::unique_ptr<Hook> hook) { entries_.push_back({0, std::move(hook)}); }

  template <class... Parameters, class... Arguments>
  void call(void (Hook::*mount_point)(Run&, Parameters...), Run& run, Arguments&&... arguments) {
    for (const Entry& entry : entries_) (*entry.hook.*mount_point)(run, arguments...);
  }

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
