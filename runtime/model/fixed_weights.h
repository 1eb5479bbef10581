#pragma once

#include <any>
#include <map>
#include <utility>

namespace keel {

/// For the passes of a model that is not being trained, as in a validation: what its layers derive
/// from their weights once, such as kernels that are folded and packed. It serves one thread at a
/// time.
class FixedWeights {
 public:
  /// Runs `pass`, during which `current` gives this object on this thread.
  auto serve(const auto& pass) {
    const Scope scope(*this);
    return pass();
  }

  /// Null outside such a pass, and while gradients are recorded.
  static FixedWeights* current();

  /// The place for what is derived from a layer, or from two. It starts empty.
  std::any& slot(const void* layer, const void* other = nullptr) { return slots_[{layer, other}]; }

 private:
  class Scope {
   public:
    explicit Scope(FixedWeights& weights);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    FixedWeights* before_;
  };

  std::map<std::pair<const void*, const void*>, std::any> slots_;
};

}  // namespace keel
