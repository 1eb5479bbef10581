#pragma once

#include <optional>
#include <vector>

#include <ATen/core/Generator.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include "runtime/core/random.h"

namespace keel {

/// While it lives, ATen's random operators that are given no generator on this thread draw from
/// `key`, and not from the global generator. So `torch::nn` modules and TorchScript repeat as
/// Keel's own layers do, and no other thread is disturbed.
class KeyedRandomness {
 public:
  /// LibTorch reserves this key for a mode outside its own tree, and registers nothing under it.
  /// CustomRNGKeyId counts as a backend, and so would send many operators to their generic kernels.
  static constexpr auto kDispatchKey = c10::DispatchKey::DeferredInit;

  explicit KeyedRandomness(RandomKey key);
  KeyedRandomness(const KeyedRandomness&) = delete;
  KeyedRandomness& operator=(const KeyedRandomness&) = delete;
  ~KeyedRandomness();

  /// The generator for `device` of this thread's innermost KeyedRandomness, if there is one.
  static std::optional<at::Generator> generator(c10::Device device);

 private:
  RandomKey key_;
  std::vector<at::Generator> generators_;
  KeyedRandomness* outer_;
  c10::impl::IncludeDispatchKeyGuard dispatch_{kDispatchKey};
};

}  // namespace keel
